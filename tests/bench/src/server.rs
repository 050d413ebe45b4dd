//! A `postern dev` of the benchmark's own, in a temporary directory.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_postgres::{Client, NoTls};

use crate::process::{Process, family_cpu_time};
use crate::second::Second;

#[derive(Clone)]
pub struct Access {
    pub address: String,
    pub tls: Option<Arc<rustls::ClientConfig>>,
    pub account: String,
    pub region: String,
    pub key_id: String,
    pub secret: String,
}

pub struct Server {
    pub program: PathBuf,
    pub directory: PathBuf,
    process: Process,
    variables: HashMap<String, String>,
    second: Mutex<Weak<Second>>,
}

impl Server {
    pub async fn start(program: &Path) -> Result<Self> {
        // Not the usual temporary directory, which may be in memory.
        let directory = PathBuf::from(format!("/var/tmp/postern-benchmark-{}", std::process::id()));
        let mut command = Command::new(program);
        command
            .args(["dev", "--listen", "127.0.0.1:0", "--regions", "us-east-1", "--data-dir"])
            .arg(&directory);
        let (process, text) =
            Process::start(&mut command, || std::fs::read_to_string(directory.join("env")).ok()).await?;
        let pairs = text.lines().filter_map(|line| line.strip_prefix("export ")?.split_once('='));
        let variables = pairs.map(|(name, value)| (name.into(), value.trim_matches('\'').into())).collect();
        Ok(Self { program: program.into(), directory, process, variables, second: Mutex::default() })
    }

    /// It runs only while it is held, since a gateway that is alone has less to do.
    pub async fn second(&self) -> Result<Arc<Second>> {
        if let Some(running) = self.second.lock().upgrade() {
            return Ok(running);
        }
        let second = Arc::new(Second::start(self).await?);
        *self.second.lock() = Arc::downgrade(&second);
        Ok(second)
    }

    /// The dev account, which has no quotas.
    pub fn access(&self) -> Access {
        Access {
            address: self.variables["POSTERN_URL"].trim_start_matches("http://").into(),
            tls: None,
            account: self.variables["POSTERN_ACCOUNT"].clone(),
            region: self.variables["AWS_REGION"].clone(),
            key_id: self.variables["AWS_ACCESS_KEY_ID"].clone(),
            secret: self.variables["AWS_SECRET_ACCESS_KEY"].clone(),
        }
    }

    /// A new account with these quotas, through a key that is limited in every way.
    pub fn limited_access(&self, quotas: &[&str]) -> Result<Access> {
        let name = format!("bench{:08x}", rand::random::<u32>());
        self.command(&[&["account", "create", &name], quotas].concat())?;
        let limits =
            ["--actions", "read,manage,consume,send", "--prefixes", "other,bench", "--regions", "us-east-1"];
        let key = self.command(&[&["key", "create", "--account", &name], &limits[..]].concat())?;
        let field = |name: &str| key[name].as_str().map(String::from).context("no key came back");
        Ok(Access {
            account: name.clone(),
            key_id: field("access_key_id")?,
            secret: field("secret_access_key")?,
            ..self.access()
        })
    }

    pub fn token(&self) -> &str {
        &self.variables["POSTERN_TOKEN"]
    }

    pub fn command(&self, arguments: &[&str]) -> Result<Value> {
        let output =
            Command::new(&self.program).args(arguments).arg("--json").envs(&self.variables).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    pub fn database_url(&self) -> &str {
        &self.variables["POSTERN_DATABASE_URL"]
    }

    pub async fn database(&self) -> Result<Client> {
        let (client, connection) = tokio_postgres::connect(self.database_url(), NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    /// A server that has run for a while reuses its WAL files; a new one stalls to create each. This makes
    /// as many as `max_wal_size` holds.
    pub async fn warm_up(&self, scale: f64) -> Result<()> {
        let database = self.database().await?;
        for _ in 0..(256.0 * scale.min(1.0)) as u32 {
            database.batch_execute("select pg_logical_emit_message(false, '', ''), pg_switch_wal()").await?;
        }
        Ok(())
    }

    pub async fn describe(&self) -> Result<String> {
        let settings = "select string_agg(name || '=' || current_setting(name), ', ' order by name) from unnest(
                            array['server_version', 'fsync', 'synchronous_commit', 'shared_buffers', 'max_wal_size']) name";
        let settings: String = self.database().await?.query_one_scalar(settings, &[]).await?;
        let (cores, memory) = (std::thread::available_parallelism()?, self.memory_megabytes());
        Ok(format!("{cores} cores. PostgreSQL: {settings}. The idle gateway takes {memory} MB."))
    }

    /// Of the gateway that takes the most.
    pub fn memory_megabytes(&self) -> u64 {
        let second = self.second.lock().upgrade().map_or(0, |second| second.process.resident_megabytes());
        second.max(self.process.resident_megabytes())
    }

    /// The CPU time used so far by the gateways, and by PostgreSQL.
    pub fn cpu_times(&self) -> [Duration; 2] {
        let second = self.second.lock().upgrade().map(|second| second.process.cpu_time());
        let lock_file =
            std::fs::read_to_string(self.directory.join("postgres/postmaster.pid")).unwrap_or_default();
        [
            self.process.cpu_time() + second.unwrap_or_default(),
            family_cpu_time(lock_file.lines().next().unwrap_or("")),
        ]
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.stop();
        _ = std::fs::remove_dir_all(&self.directory);
    }
}
