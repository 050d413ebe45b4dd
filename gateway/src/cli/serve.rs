//! `postern serve`, and the commands for its configuration.

use std::io::{IsTerminal, stderr};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;
use tracing_subscriber::EnvFilter;

use super::Output;
use crate::config::{Config, starter};
use crate::gateway::Gateway;
use crate::server;

const DEFAULT_FILE: &str = "postern.toml";

#[derive(clap::Args)]
pub struct ConfigFile {
    /// [default: postern.toml if it exists, or else the environment alone]
    #[arg(long, env = "POSTERN_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

/// `POSTERN_LOG` sets the level, or a filter in the form of `RUST_LOG`.
pub fn start_logging(output: Output, default_level: &str) -> Result<()> {
    let default = format!("warn,postern={default_level},postern_engine={default_level}");
    let filter = EnvFilter::try_new(std::env::var("POSTERN_LOG").unwrap_or(default))
        .context("POSTERN_LOG is not valid")?;
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(stderr);
    match output.json {
        true => logs.json().flatten_event(true).init(),
        false => logs.with_ansi(stderr().is_terminal()).init(),
    }
    Ok(())
}

impl ConfigFile {
    fn load(&self) -> Result<Config> {
        Config::load(
            self.config
                .as_deref()
                .or(Some(DEFAULT_FILE.as_ref()).filter(|file: &&std::path::Path| file.exists())),
        )
    }

    pub async fn serve(self, output: Output) -> Result<()> {
        start_logging(output, "info")?;
        let config = self.load()?;
        let sockets =
            config.listeners.iter().map(|listener| server::bind(listener.address)).collect::<Result<_>>()?;
        let gateway = Gateway::open(config).await?;
        server::serve(gateway, sockets, server::stop_signal()?).await
    }
}

#[derive(clap::Subcommand)]
pub enum ConfigCommand {
    /// Write a commented configuration, and a master key beside it
    Init {
        #[arg(long, default_value = DEFAULT_FILE, value_name = "FILE")]
        config: PathBuf,
    },
    /// Name every bad setting, without connecting to anything
    Check(ConfigFile),
}

impl ConfigCommand {
    pub fn run(self, output: Output) -> Result<()> {
        match self {
            Self::Init { config } => {
                let (key, config) =
                    (starter::write(&config)?.display().to_string(), config.display().to_string());
                let advice = format!(
                    "Wrote {config} and {key}. Back up the key, put your database URLs in {config}, and run `postern serve`."
                );
                output.say(&json!({ "config": config, "master_key": key }), &advice)
            }
            Self::Check(file) => {
                let config = file.load()?;
                output.record(&json!({
                    "listeners": config.listeners.iter().map(|listener| listener.address).collect::<Vec<_>>(),
                    "regions": config.regions.iter().map(|region| &region.name).collect::<Vec<_>>(),
                    "default_region": config.default_region,
                    "domain": config.domain,
                    "master_key_id": config.master_keys.current.id(),
                }))
            }
        }
    }
}
