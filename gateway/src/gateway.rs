//! All that a running gateway shares between requests.

use std::sync::Arc;

use anyhow::{Context, Result};
use postern_engine::control::Control;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::config::Config;
use crate::identity::{Directory, Issuers, Tenant, Tokens};
use crate::metrics::RequestMetrics;
use crate::outbound::{AddressRule, GuardedClient};
use crate::region::{Region, Site};
use crate::server::Budget;
use crate::topics::{Relay, Signer};

/// The bodies that one gateway holds in memory at once.
const BODY_BUDGET: usize = 512 << 20;
const UNSIGNED_BODY_BUDGET: usize = 16 << 20;

pub struct Gateway {
    /// New for each process.
    pub id: Uuid,
    pub config: Config,
    pub control: Control,
    pub directory: Directory,
    /// In the order of the configuration.
    pub regions: Vec<Region>,
    pub tokens: Tokens,
    /// The issuers that accounts trust, which are held to the outbound rule.
    pub account_issuers: Issuers,
    /// The operator's own issuer, which may be on any address.
    pub operator_issuers: Issuers,
    /// For URLs that accounts supply.
    pub outbound: GuardedClient,
    pub signer: Signer,
    pub relay: Relay,
    pub body_budget: Arc<Budget>,
    /// Apart, so that callers with no credential cannot crowd out those that have one.
    pub unsigned_body_budget: Arc<Budget>,
    pub metrics: Arc<RequestMetrics>,
    pub draining: CancellationToken,
}

impl Gateway {
    pub async fn open(config: Config) -> Result<Arc<Self>> {
        let id = Uuid::new_v4();
        let control = Control::open(&config.control_database, config.master_keys.clone()).await;
        let control = control.context("cannot open the control database")?;
        let regions = Region::open_all(&config.regions, control.keyring(), id).await?;
        let layout = config.layout();
        control.report_gateway(id, &host_name(), &layout).await.context("cannot register the gateway")?;
        control.place_accounts(&layout).await.context("cannot place the accounts")?;
        let directory = Directory::default();
        directory.refresh(&control).await.context("cannot read the accounts")?;

        let client = GuardedClient::new(
            AddressRule::allowing(&config.outbound.allow),
            config.outbound.ca_file.as_deref(),
        )?;
        Ok(Arc::new(Self {
            id,
            tokens: Tokens::new(&config.master_keys),
            operator_issuers: Issuers::new(client.unguarded()),
            account_issuers: Issuers::new(client.clone()),
            outbound: client,
            signer: Signer::open(&control).await?,
            relay: Relay::default(),
            config,
            control,
            directory,
            regions,
            body_budget: Budget::new(BODY_BUDGET),
            unsigned_body_budget: Budget::new(UNSIGNED_BODY_BUDGET),
            metrics: Arc::default(),
            draining: CancellationToken::new(),
        }))
    }

    /// What an account's requests and replies count against while they are in memory.
    pub fn body_budgets<'a>(&'a self, tenant: &'a Tenant) -> [&'a Arc<Budget>; 2] {
        [&tenant.body_budget, &self.body_budget]
    }

    pub fn region_names(&self) -> Vec<String> {
        self.regions.iter().map(|region| region.name.clone()).collect()
    }

    pub fn sites(&self) -> impl Iterator<Item = &Site> {
        self.regions.iter().flat_map(|region| &region.sites)
    }

    pub async fn close(&self) {
        for site in self.sites() {
            site.cell.close().await;
        }
        crate::chores::save_usage(self).await;
        // If this fails, the record lapses by itself.
        _ = self.control.remove_gateway(self.id).await;
    }
}

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into()
}
