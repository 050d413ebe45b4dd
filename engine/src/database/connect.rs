//! Finds the primary among a URL's hosts, and notices when another server has taken its place.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use deadpool::managed::{Manager, Metrics, RecycleError, RecycleResult};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::Config;
use tokio_postgres::config::Host;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::link::{Lineage, Link};
use super::{DatabaseUrl, describe, tls};
use crate::{Error, Result};

const CONNECT_DEADLINE: Duration = Duration::from_secs(3);
/// While one host keeps silent, the others are asked again this often, since one may be promoted.
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(250);
/// While a call is overdue, the hosts are searched for a new primary this often.
const SEARCH_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Connector(Arc<Hosts>);

struct Hosts {
    configs: Vec<Config>,
    tls: MakeRustlsConnect,
    /// The newest primary seen.
    primary: watch::Sender<Lineage>,
    searched_at: Mutex<Instant>,
}

impl Connector {
    pub fn new(url: &DatabaseUrl) -> Result<Self> {
        let tls =
            tls::connector(url).map_err(|error| Error::Misconfigured(format!("database TLS: {error}")))?;
        let configs = (0..url.config.get_hosts().len()).map(|index| one_host(&url.config, index)).collect();
        let (primary, searched_at) = (Default::default(), Mutex::new(Instant::now()));
        Ok(Self(Arc::new(Hosts { configs, tls, primary, searched_at })))
    }

    /// Tries every host at once, because a frozen one accepts a connection and then says nothing.
    pub async fn connect(&self) -> Result<Link> {
        let (mut attempts, mut refused) = (JoinSet::new(), HashSet::new());
        let attempt = |host: usize, pause| {
            let this = self.clone();
            async move {
                sleep(pause).await;
                (host, this.connect_to(host).await)
            }
        };
        attempts.extend((0..self.0.configs.len()).map(|host| attempt(host, Duration::ZERO)));
        let race = async {
            while let Some(Ok((host, result))) = attempts.join_next().await {
                refused.insert(host);
                if result.is_ok() || refused.len() == self.0.configs.len() {
                    return result;
                }
                attempts.spawn(attempt(host, ASK_AGAIN_AFTER));
            }
            Err(Error::Unavailable("the gateway is stopping".into()))
        };
        timeout(CONNECT_DEADLINE, race)
            .await
            .unwrap_or(Err(Error::Unavailable("timed out connecting".into())))
    }

    /// A primary that was cut off may not know that it was replaced, and must not be written to.
    async fn connect_to(&self, host: usize) -> Result<Link> {
        let link = Link::open(&self.0.configs[host], self.0.tls.clone()).await;
        let link = link.map_err(|error| Error::Unavailable(describe(&error)))?;
        self.0.primary.send_if_modified(|known| {
            let is_newer = link.lineage.succeeds(*known);
            if is_newer && std::mem::replace(known, link.lineage) != Lineage::default() {
                tracing::warn!(timeline = link.lineage.timeline, "the database has a new primary");
            }
            is_newer
        });
        match self.leads_to_primary(&link) {
            true => Ok(link),
            false => Err(Error::Unavailable("the server is a former primary".into())),
        }
    }

    pub fn is_fit(&self, link: &Link) -> bool {
        !link.client.is_closed() && self.leads_to_primary(link)
    }

    fn leads_to_primary(&self, link: &Link) -> bool {
        *self.0.primary.borrow() == link.lineage
    }

    /// Resolves once a call that is still running on this link has been overtaken by a failover.
    pub async fn superseded(&self, link: &Link) {
        sleep(SEARCH_EVERY).await;
        let mut primary = self.0.primary.subscribe();
        loop {
            self.search();
            if timeout(SEARCH_EVERY, primary.wait_for(|known| *known != link.lineage)).await.is_ok() {
                return;
            }
        }
    }

    fn search(&self) {
        let mut searched_at = self.0.searched_at.lock();
        if searched_at.elapsed() >= SEARCH_EVERY / 2 {
            *searched_at = Instant::now();
            for host in 0..self.0.configs.len() {
                let this = self.clone();
                tokio::spawn(async move { _ = timeout(CONNECT_DEADLINE, this.connect_to(host)).await });
            }
        }
    }
}

impl Manager for Connector {
    type Type = Link;
    type Error = Error;

    async fn create(&self) -> Result<Link> {
        Box::pin(self.connect()).await
    }

    async fn recycle(&self, link: &mut Link, _: &Metrics) -> RecycleResult<Error> {
        self.is_fit(link).ok_or_else(|| RecycleError::message("closed, or on a former primary"))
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
