//! The private PostgreSQL: made on first use, restarted if it dies, and stopped on exit.
//!
//! It listens on loopback only, and admits only a password that other users cannot read.

use std::fs::{self, DirBuilder, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use postern_engine::DatabaseUrl;
use tokio::process::Child;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::{Client, NoTls};

use super::{DataDir, Installation};

const CLUSTER: &str = "postgres";
const SETTINGS: [&str; 8] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "fsync=on",
    "synchronous_commit=on",
    "shared_buffers=1GB",
    "max_wal_size=4GB",
    "min_wal_size=2GB",
    "max_connections=200",
];
/// Backends of a server that was killed take a moment to notice, and block a new one until they do.
const START_PATIENCE: Duration = Duration::from_secs(20);
const STOP_PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(50);

pub struct Postgres {
    installation: Installation,
    cluster: PathBuf,
    log: PathBuf,
    password: String,
    port: u16,
    process: Option<Child>,
}

impl Postgres {
    pub async fn prepare(installation: Installation, directory: &DataDir) -> Result<Self> {
        let password = directory.kept("postgres.password", || hex::encode(rand::random::<[u8; 24]>()))?;
        let (cluster, log) = (directory.path.join(CLUSTER), directory.path.join("postgres.log"));
        let mut this = Self { installation, cluster, log, password, port: 0, process: None };
        this.open_the_way(&directory.path).await?;
        if !this.cluster.exists() {
            this.initialise(directory).await?;
        }
        let version = fs::read_to_string(this.cluster.join("PG_VERSION"));
        let version = version.with_context(|| {
            format!("choose another --data-dir, because {} cannot be read", this.cluster.display())
        })?;
        this.installation.require_version(version.trim()).await?;
        this.stop_leftover().await?;

        // Kept, so that POSTERN_DATABASE_URL outlasts a restart. Outgoing connections take higher ports.
        let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
        let kept = directory.kept("postgres.port", String::new)?.parse().ok();
        let candidates = kept.into_iter().chain((0..1000).map(|_| rand::random_range(20_000..32_000)));
        this.port = candidates.into_iter().find(is_free).context("there is no free port for PostgreSQL")?;
        directory.write("postgres.port", &this.port.to_string())?;
        Ok(this)
    }

    async fn open_the_way(&self, directory: &Path) -> Result<()> {
        let Some(user) = &self.installation.user else { return Ok(()) };
        fs::set_permissions(
            directory,
            PermissionsExt::from_mode(fs::metadata(directory)?.permissions().mode() | 0o011),
        )?;
        if !self.installation.as_user("test".as_ref()).arg("-x").arg(directory).status().await?.success() {
            bail!(
                "PostgreSQL runs as the user {}, who cannot reach {}; choose a --data-dir that all users can reach, such as /var/lib/postern-dev",
                user.name,
                directory.display()
            );
        }
        Ok(())
    }

    /// Works under another name, so that a kill leaves no half-made cluster.
    async fn initialise(&self, directory: &DataDir) -> Result<()> {
        let draft = format!("{CLUSTER}.{:08x}", rand::random::<u32>());
        let (path, password_file) = (directory.path.join(&draft), directory.path.join("initdb.password"));
        DirBuilder::new().mode(0o700).create(&path)?;
        directory.write("initdb.password", &self.password)?;
        if let Some(user) = &self.installation.user {
            [&path, &password_file]
                .iter()
                .try_for_each(|path| chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw())))?;
        }
        let mut initdb = self.installation.command("initdb");
        initdb.args([
            "--username=postern",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            "--pwfile",
        ]);
        let output = initdb.arg(&password_file).arg(&path).output().await.context("cannot run initdb")?;
        directory.remove("initdb.password")?;
        if !output.status.success() {
            _ = fs::remove_dir_all(&path);
            bail!("initdb failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        }
        directory.rename(&draft, CLUSTER)
    }

    /// Stops the server that a killed `postern dev` left running, or clears away a killed server's lock
    /// file, whose process id may since have passed to something else.
    async fn stop_leftover(&self) -> Result<()> {
        let lock_file = self.cluster.join("postmaster.pid");
        let Ok(text) = fs::read_to_string(&lock_file) else { return Ok(()) };
        let lines: Vec<_> = text.lines().collect();
        let pid = lines.first().and_then(|line| line.parse().ok()).filter(|pid| *pid > 1).map(Pid::from_raw);
        let port = lines.get(3).and_then(|line| line.parse::<u16>().ok());
        // A copy of the directory also copies the lock file of a server that is not its own.
        let is_this_cluster = lines
            .get(1)
            .is_some_and(|path| fs::canonicalize(path).ok() == fs::canonicalize(&self.cluster).ok());
        let is_running = || {
            let listening = port.is_some_and(|port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok());
            is_this_cluster
                && lock_file.exists()
                && listening
                && pid.is_some_and(|pid| kill(pid, None).is_ok())
        };
        if let Some(pid) = pid.filter(|_| is_running()) {
            _ = kill(pid, Signal::SIGINT);
            let deadline = Instant::now() + STOP_PATIENCE;
            while is_running() {
                anyhow::ensure!(
                    Instant::now() < deadline,
                    "the PostgreSQL of an earlier run will not stop; end process {pid}"
                );
                sleep(POLL).await;
            }
        }
        // Shared memory still keeps two servers off one cluster.
        _ = fs::remove_file(&lock_file);
        Ok(())
    }

    /// Returns once it accepts connections, however long its recovery takes.
    pub async fn start(&mut self) -> Result<()> {
        let deadline = Instant::now() + START_PATIENCE;
        loop {
            let log = File::options().create(true).append(true).mode(0o600).open(&self.log)?;
            let mut command = self.installation.command("postgres");
            command
                .arg("-D")
                .arg(&self.cluster)
                .args(["-p", &self.port.to_string()])
                .args(SETTINGS.iter().flat_map(|s| ["-c", s]));
            self.process =
                Some(command.stdout(log.try_clone()?).stderr(log).spawn().context("cannot run postgres")?);
            while self.process.as_mut().is_some_and(|process| matches!(process.try_wait(), Ok(None))) {
                match self.connect().await {
                    Ok(_) => return Ok(()),
                    Err(error)
                        if error.code() == Some(&tokio_postgres::error::SqlState::INVALID_PASSWORD) =>
                    {
                        bail!(
                            "postgres.password does not open {}; restore it, or choose another --data-dir",
                            self.cluster.display()
                        )
                    }
                    Err(_) => sleep(POLL).await,
                }
            }
            anyhow::ensure!(
                Instant::now() < deadline,
                "PostgreSQL does not start; the reason is at the end of {}",
                self.log.display()
            );
            sleep(POLL * 4).await;
        }
    }

    async fn connect(&self) -> Result<Client, tokio_postgres::Error> {
        let (client, connection) = tokio_postgres::connect(&self.url("postgres"), NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgresql://postern:{}@127.0.0.1:{}/{database}", self.password, self.port)
    }

    /// Makes the database if it is missing. Its name is lower-case letters, digits and underscores.
    pub async fn database(&self, name: &str) -> Result<DatabaseUrl> {
        let client = self.connect().await?;
        if client.query_opt("select from pg_database where datname = $1", &[&name]).await?.is_none() {
            client.batch_execute(&format!("create database {name}")).await?;
        }
        self.url(name).parse().map_err(|error: String| anyhow!(error))
    }

    /// Returns only if it has died and will not start again.
    pub async fn keep_running(&mut self) -> anyhow::Error {
        loop {
            if let Some(process) = &mut self.process {
                _ = process.wait().await;
            }
            tracing::warn!("PostgreSQL has stopped; starting it again");
            if let Err(error) = self.start().await {
                return error;
            }
        }
    }

    pub async fn stop(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        // A fast shutdown, and failing that an immediate one. Both keep every commit.
        for signal in [Signal::SIGINT, Signal::SIGQUIT] {
            _ = process.id().map(|pid| kill(Pid::from_raw(pid as i32), signal));
            if timeout(STOP_PATIENCE, process.wait()).await.is_ok() {
                return;
            }
        }
    }
}
