//! `postern dev`: the real server, on a private PostgreSQL, with an account ready to use.

mod data_dir;
mod env_file;
mod install;
mod postgres;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use postern_engine::control::{MasterKeys, NewKey, Quotas, Scope};
use postern_engine::{CellConfig, MasterKey};
use serde_json::json;

use self::data_dir::DataDir;
use self::install::Installation;
use self::postgres::Postgres;
use crate::config::{Config, FIRST_CELL, ListenerConfig, OutboundConfig, RegionConfig, check_region_name};
use crate::gateway::Gateway;
use crate::identity::{Bearer, Key, Role};
use crate::server;

const ACCOUNT: &str = "dev";
const ACTOR: &str = "postern dev";
const CONTROL_DATABASE: &str = "control";

#[derive(clap::Args)]
pub struct Options {
    /// [default: ~/.local/share/postern, or /var/lib/postern-dev for root]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[arg(long, default_value = "127.0.0.1:9324", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// Listen beyond this machine, where tokens and messages can be read on the way
    #[arg(long)]
    allow_plain_http: bool,
    /// The first is the default region
    #[arg(long, value_delimiter = ',', default_value = "us-east-1,eu-west-1", value_parser = check_region_name)]
    regions: Vec<String>,
}

pub async fn run(options: Options, json: bool) -> Result<()> {
    let Options { regions, .. } = &options;
    ensure!(
        (1..regions.len()).all(|index| !regions[..index].contains(&regions[index])),
        "--regions names a region twice"
    );
    ensure!(
        options.allow_plain_http || options.listen.ip().is_loopback(),
        "{} would serve plain HTTP beyond this machine; add --allow-plain-http, or use `postern serve` with TLS",
        options.listen
    );
    let mut stop = std::pin::pin!(server::stop_signal()?);
    let installation = Installation::find()?;
    let directory = DataDir::open(options.data_dir.clone())?;
    let socket = server::bind(options.listen)?;
    let address = socket.local_addr()?;
    directory.remove(env_file::NAME)?;

    let mut postgres = Postgres::prepare(installation, &directory).await?;
    let result = async {
        let gateway = tokio::select! {
            gateway = open(&options, address, &directory, &mut postgres) => gateway?,
            () = &mut stop => return Ok(()),
        };
        let (url, database_url) =
            (format!("http://{}", reachable(address)), postgres.url(&database_of(&regions[0])));
        let env_file =
            env_file::write(&directory, &gateway, &url, &*dev_key(&gateway).await?, &database_url)?;
        // After the `#`, so that the token is in no request line.
        let (bearer, expires_at) = Bearer::new(Role::Operator, Some(ACCOUNT.into()), None)?;
        let console =
            format!("{url}{}#token={}", crate::console::PATH, gateway.tokens.issue(&bearer, expires_at));
        if json {
            println!(
                "{}",
                json!({ "url": url, "regions": regions, "env_file": env_file, "console": console })
            );
        } else {
            println!(
                "Postern is serving {} at {url}. To use it, run this in another shell:\n",
                regions.join(", ")
            );
            println!(
                "    . {}\n\nThis link signs you in to the console, for the next 12 hours:\n\n    {console}\n\nCtrl-C stops it. Your queues stay in {}.",
                env_file::quote(&env_file),
                directory.path.display()
            );
        }
        tokio::select! {
            result = server::serve(gateway, vec![socket], &mut stop) => result,
            error = postgres.keep_running() => Err(error),
        }
    };
    let result = result.await;
    postgres.stop().await;
    result
}

async fn open(
    options: &Options,
    address: SocketAddr,
    directory: &DataDir,
    postgres: &mut Postgres,
) -> Result<Arc<Gateway>> {
    let master_key = directory
        .kept("master.key", || MasterKey::generate().to_base64())?
        .parse()
        .map_err(|e: String| anyhow!(e))?;
    postgres.start().await?;
    let mut regions = Vec::new();
    for name in &options.regions {
        let database = postgres.database(&database_of(name)).await?;
        let cell =
            CellConfig { region: name.clone(), name: FIRST_CELL.into(), database, direct_database: None };
        regions.push(RegionConfig { name: name.clone(), cells: vec![(cell, true)] });
    }
    let loopback = ["127.0.0.0/8", "::1/128"].map(|network| network.parse().expect("a literal"));
    Gateway::open(Config {
        listeners: vec![ListenerConfig { address, tls: false, region: None }],
        certificates: Vec::new(),
        domain: Some("localhost".into()),
        public_url: None,
        trusted_proxies: Vec::new(),
        control_database: postgres.database(CONTROL_DATABASE).await?,
        master_keys: MasterKeys { current: master_key, others: Vec::new() },
        regions,
        default_region: options.regions[0].clone(),
        default_quotas: Quotas::default(),
        oidc: None,
        outbound: OutboundConfig {
            allow: if address.ip().is_loopback() { loopback.into() } else { Vec::new() },
            ca_file: None,
        },
    })
    .await
}

fn database_of(region: &str) -> String {
    format!("region_{}", region.replace('-', "_"))
}

fn reachable(address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, address.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}

/// The dev account's oldest unlimited key. The account or the key is made if it is missing.
async fn dev_key(gateway: &Gateway) -> Result<Arc<Key>> {
    let is_unlimited = |key: &&Arc<Key>| {
        key.is_usable() && key.record.expires_at.is_none() && key.record.scope == Scope::default()
    };
    loop {
        match gateway.directory.named(ACCOUNT) {
            None => {
                _ = gateway
                    .control
                    .create_account(ACTOR, ACCOUNT, Quotas::UNLIMITED, &gateway.config.layout())
                    .await?
            }
            Some(tenant) => match tenant.keys.iter().find(is_unlimited) {
                Some(key) => return Ok(key.clone()),
                None => _ = gateway.control.create_key(ACTOR, tenant.account.id, &NewKey::default()).await?,
            },
        }
        gateway.directory.refresh(&gateway.control).await?;
    }
}
