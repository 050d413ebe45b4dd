//! All that a running gateway shares between requests.

use std::sync::Arc;

use anyhow::{Context, Result};
use postern_engine::Cell;
use postern_engine::control::Control;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::config::Config;
use crate::identity::{Directory, Issuers, Tokens};
use crate::outbound::{AddressRule, GuardedClient};
use crate::quota::Tenancies;
use crate::server::Budget;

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
    pub body_budget: Arc<Budget>,
    /// Apart, so that callers with no credential cannot crowd out those that have one.
    pub unsigned_body_budget: Arc<Budget>,
    pub draining: CancellationToken,
}

pub struct Region {
    pub name: String,
    pub cell: Arc<Cell>,
    pub tenancies: Tenancies,
}

impl Gateway {
    pub async fn open(config: Config) -> Result<Arc<Self>> {
        let id = Uuid::new_v4();
        let control = Control::open(&config.control_database, config.master_keys.clone()).await;
        let control = control.context("cannot open the control database")?;
        let directory = Directory::default();
        directory.refresh(&control).await.context("cannot read the accounts")?;

        // Side by side, so that each region that is down costs the start one timeout and not one more.
        let opening = config.regions.iter().cloned().map(|region| {
            let keyring = control.keyring().clone();
            tokio::spawn(async move {
                let cell = Cell::open(&region.name, &region.database, keyring, id).await;
                let cell = cell.with_context(|| format!("cannot open region {}", region.name))?;
                anyhow::Ok(Region { name: region.name, cell, tenancies: Tenancies::default() })
            })
        });
        let mut regions = Vec::new();
        for region in opening.collect::<Vec<_>>() {
            regions.push(region.await??);
        }

        let client = GuardedClient::new(
            AddressRule::allowing(&config.outbound.allow),
            config.outbound.ca_file.as_deref(),
        )?;
        Ok(Arc::new(Self {
            id,
            tokens: Tokens::new(&config.master_keys),
            operator_issuers: Issuers::new(client.unguarded()),
            account_issuers: Issuers::new(client),
            config,
            control,
            directory,
            regions,
            body_budget: Budget::new(BODY_BUDGET),
            unsigned_body_budget: Budget::new(UNSIGNED_BODY_BUDGET),
            draining: CancellationToken::new(),
        }))
    }

    pub fn region_names(&self) -> Vec<String> {
        self.regions.iter().map(|region| region.name.clone()).collect()
    }

    pub async fn close(&self) {
        for region in &self.regions {
            region.cell.close().await;
        }
        crate::chores::save_usage(self).await;
    }
}
