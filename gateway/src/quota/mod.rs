//! Quotas and metering, per account and region.
//!
//! Gateways tell each other, through the region's database, how much each is being asked for, and
//! divide each quota in that proportion.

mod limit;
mod meter;
mod rate;
mod tenancy;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub use limit::parse_limit;
use parking_lot::RwLock;
use postern_engine::control::{Control, Quotas, Usage};
use postern_engine::{AccountId, Cell, Result};
pub use tenancy::{Room, Tenancy};
use uuid::Uuid;

use crate::failure::Failure;

pub const SHARE_EVERY: Duration = Duration::from_millis(250);

/// Every account that has used a region through this gateway.
#[derive(Default)]
pub struct Tenancies {
    all: RwLock<HashMap<AccountId, Arc<Tenancy>>>,
    exchanging: tokio::sync::Mutex<()>,
}

impl Tenancies {
    pub fn of(&self, account: AccountId) -> Arc<Tenancy> {
        if let Some(tenancy) = self.all.read().get(&account) {
            return tenancy.clone();
        }
        self.all.write().entry(account).or_insert_with(|| Arc::new(Tenancy::new(account))).clone()
    }

    fn matching(&self, wanted: impl Fn(&Tenancy) -> bool) -> Vec<Arc<Tenancy>> {
        self.all.read().values().filter(|tenancy| wanted(tenancy)).cloned().collect()
    }

    pub async fn reserve_storage<'a>(
        &self,
        cell: &Cell,
        tenancy: &'a Arc<Tenancy>,
        quotas: &Quotas,
        bytes: u64,
    ) -> Result<Room<'a>, Failure> {
        if quotas.max_stored_bytes.is_some() && !tenancy.knows_storage() {
            // Boxed, because it is rare and large.
            Box::pin(async {
                let _one_at_a_time = self.exchanging.lock().await;
                if tenancy.knows_storage() {
                    Ok(())
                } else {
                    exchange(cell, std::slice::from_ref(tenancy)).await
                }
            })
            .await?;
        }
        tenancy.reserve_storage(quotas, bytes)
    }

    pub async fn share(&self, cell: &Cell) -> Result<()> {
        let active = self.matching(Tenancy::needs_sharing);
        if active.is_empty() {
            return Ok(());
        }
        let _one_at_a_time = self.exchanging.lock().await;
        exchange(cell, &active).await
    }

    /// Idle accounts are billed for storage too.
    pub async fn meter_storage(&self, cell: &Cell) -> Result<()> {
        cell.stored_bytes()
            .await?
            .into_iter()
            .for_each(|(account, bytes)| self.of(account).meter().note_stored(bytes));
        Ok(())
    }

    pub async fn save_usage(&self, control: &Control, gateway_id: Uuid, region: &str) -> Result<()> {
        // Two saves at once could write the older totals last.
        static SAVING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let _one_at_a_time = SAVING.lock().await;
        let now = jiff::Timestamp::now();
        let changed = self.matching(|tenancy| tenancy.meter().close_period(now));
        let totals = changed.iter().flat_map(|tenancy| {
            let usage =
                |(hour, amounts)| Usage { hour, account_id: tenancy.account, region: region.into(), amounts };
            tenancy.meter().totals().map(usage).collect::<Vec<_>>()
        });
        let totals: Vec<_> = totals.collect();
        if !totals.is_empty() {
            control.save_usage(gateway_id, &totals).await?;
            changed.iter().for_each(|tenancy| tenancy.meter().saved());
        }
        Ok(())
    }
}

async fn exchange(cell: &Cell, tenancies: &[Arc<Tenancy>]) -> Result<()> {
    let (demands, marks): (Vec<_>, Vec<_>) = tenancies.iter().map(|tenancy| tenancy.demand()).unzip();
    for ((tenancy, shared), mark) in tenancies.iter().zip(cell.exchange_demand(&demands).await?).zip(marks) {
        tenancy.apply(&shared, mark);
    }
    Ok(())
}
