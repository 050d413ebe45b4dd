//! A gateway's background loops. Each survives any fault, and any number of gateways may run them.

use std::sync::Arc;
use std::time::Duration;

use postern_engine::{Cell, Result};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::gateway::{Gateway, host_name};
use crate::identity::Tenant;
use crate::quota::SHARE_EVERY;

const SECOND: Duration = Duration::from_secs(1);

/// The loops stop when the set is dropped.
pub fn start(gateway: &Arc<Gateway>) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    let this = gateway.clone();
    tasks.spawn(async move { this.directory.follow(&this.control).await });
    tasks.spawn(repeat(gateway, "grace periods", SECOND, |this| async move {
        this.control.end_grace_periods().await
    }));
    tasks.spawn(repeat(gateway, "usage", 5 * SECOND, |this| async move {
        save_usage(&this).await;
        Ok(())
    }));
    tasks.spawn(repeat(gateway, "heartbeat", 5 * SECOND, |this| async move {
        this.control.report_gateway(this.id, &host_name(), &this.config.layout()).await
    }));
    // For accounts made through a gateway that does not serve every region.
    tasks.spawn(repeat(gateway, "placement", 2 * SECOND, |this| async move {
        let is_unplaced = |tenant: &Tenant| {
            this.regions.iter().any(|region| !tenant.account.cells.contains_key(&region.name))
        };
        if this.directory.any(is_unplaced) {
            this.control.place_accounts(&this.config.layout()).await?;
            this.directory.refresh(&this.control).await?;
        }
        Ok(())
    }));
    for site in gateway.sites() {
        let on_site = (gateway.clone(), site.clone());
        tasks.spawn(repeat(site, "quota shares", SHARE_EVERY, |site| async move {
            site.tenancies.share(&site.cell).await
        }));
        tasks.spawn(repeat(site, "stored bytes", 60 * SECOND, |site| async move {
            site.tenancies.meter_storage(&site.cell).await
        }));
        tasks.spawn(repeat(&on_site, "cleanup", SECOND, |(this, site)| async move {
            clean_up(&this, &site.cell).await
        }));
    }
    tasks
}

fn repeat<T: Clone + Send, F: Future<Output = Result<()>> + Send, C: Fn(T) -> F + Send>(
    subject: &T,
    name: &'static str,
    pause: Duration,
    chore: C,
) -> impl Future<Output = ()> + use<T, F, C> {
    let subject = subject.clone();
    async move {
        loop {
            if let Err(error) = chore(subject.clone()).await {
                tracing::debug!(chore = name, %error);
            }
            sleep(pause).await;
        }
    }
}

async fn clean_up(gateway: &Gateway, cell: &Cell) -> Result<()> {
    loop {
        let mut queues_left = false;
        for owner in gateway.control.open_cleanups(&cell.region, &cell.name).await? {
            let remaining = cell.clean_up(owner).await?;
            gateway.control.report_cleanup(&cell.region, owner, remaining).await?;
            queues_left |= remaining.is_some_and(|remaining| remaining.queues > 0);
        }
        if !queues_left {
            return Ok(());
        }
        sleep(Duration::from_millis(50)).await;
    }
}

/// What cannot be saved now is kept for the next time.
pub async fn save_usage(gateway: &Gateway) {
    for site in gateway.sites() {
        if let Err(error) = site.tenancies.save_usage(&gateway.control, gateway.id, &site.cell.region).await {
            tracing::debug!(chore = "usage", %error);
        }
    }
    gateway.directory.save_key_use(&gateway.control).await;
}
