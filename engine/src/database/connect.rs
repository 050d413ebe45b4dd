//! Finds the primary among a URL's hosts.

use std::pin::Pin;
use std::time::Duration;

use tokio::task::{JoinHandle, JoinSet};
use tokio_postgres::config::Host;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{DatabaseUrl, describe, tls};
use crate::{Error, Result};

pub(super) const CONNECT_DEADLINE: Duration = Duration::from_secs(3);

pub(crate) type Connection =
    tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

#[derive(Clone)]
pub(crate) struct Connector {
    hosts: Vec<Config>,
    tls: MakeRustlsConnect,
}

impl Connector {
    pub fn new(url: &DatabaseUrl) -> Result<Self> {
        let tls =
            tls::connector(url).map_err(|error| Error::Misconfigured(format!("database TLS: {error}")))?;
        let count = url.config.get_hosts().len();
        Ok(Self { hosts: (0..count).map(|index| one_host(&url.config, index)).collect(), tls })
    }

    /// A connection outside any pool, which the caller drives.
    pub async fn connect(&self) -> Result<(Client, Connection)> {
        match tokio::time::timeout(CONNECT_DEADLINE, self.race()).await {
            Ok(result) => result.map_err(|error| Error::Unavailable(describe(&error))),
            Err(_) => Err(Error::Unavailable("timed out connecting".into())),
        }
    }

    /// Tries every host at once, because a frozen one accepts a connection and then says nothing.
    async fn race(&self) -> Result<(Client, Connection), tokio_postgres::Error> {
        let mut attempts = JoinSet::new();
        for host in &self.hosts {
            let (host, tls) = (host.clone(), self.tls.clone());
            attempts.spawn(async move { host.connect(tls).await });
        }
        loop {
            let Some(Ok(result)) = attempts.join_next().await else {
                // Attempts are cancelled only when the runtime is shutting down.
                return std::future::pending().await;
            };
            if result.is_ok() || attempts.is_empty() {
                return result;
            }
        }
    }
}

impl deadpool_postgres::Connect for Connector {
    fn connect(
        &self,
        _: &Config,
    ) -> Pin<Box<dyn Future<Output = Result<(Client, JoinHandle<()>), tokio_postgres::Error>> + Send + '_>>
    {
        Box::pin(async {
            let (client, connection) = self.race().await?;
            // The client's next call reports a broken connection.
            Ok((client, tokio::spawn(async { _ = connection.await })))
        })
    }
}

/// The driver's configuration can gain hosts but not lose them, so this copies the rest.
fn one_host(all: &Config, index: usize) -> Config {
    let mut one = Config::new();
    match &all.get_hosts()[index] {
        Host::Tcp(name) => one.host(name),
        Host::Unix(directory) => one.host_path(directory),
    };
    all.get_hostaddrs().get(index).map(|address| one.hostaddr(*address));
    all.get_ports().get(index).or(all.get_ports().first()).map(|port| one.port(*port));
    all.get_user().map(|user| one.user(user));
    all.get_password().map(|password| one.password(password));
    all.get_dbname().map(|name| one.dbname(name));
    all.get_options().map(|options| one.options(options));
    all.get_application_name().map(|name| one.application_name(name));
    all.get_connect_timeout().map(|timeout| one.connect_timeout(*timeout));
    all.get_tcp_user_timeout().map(|timeout| one.tcp_user_timeout(*timeout));
    all.get_keepalives_interval().map(|interval| one.keepalives_interval(interval));
    one.keepalives_idle(all.get_keepalives_idle())
        .ssl_mode(all.get_ssl_mode())
        .ssl_negotiation(all.get_ssl_negotiation())
        .channel_binding(all.get_channel_binding())
        .target_session_attrs(all.get_target_session_attrs());
    one
}
