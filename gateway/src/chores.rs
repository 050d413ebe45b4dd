//! A gateway's background loops. Each survives any fault, and any number of gateways may run them.

use std::sync::Arc;
use std::time::Duration;

use postern_engine::Result;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::gateway::{Gateway, Region};
use crate::quota::SHARE_EVERY;

const SECOND: Duration = Duration::from_secs(1);

/// The loops stop when the set is dropped.
pub fn start(gateway: &Arc<Gateway>) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    let this = gateway.clone();
    tasks.spawn(async move { this.directory.follow(&this.control).await });
    tasks.spawn(repeat(gateway, "grace periods", SECOND, |this| async move {
        this.control.end_grace_periods(&this.region_names()).await
    }));
    tasks.spawn(repeat(gateway, "usage", 5 * SECOND, |this| async move {
        save_usage(&this).await;
        Ok(())
    }));
    for index in 0..gateway.regions.len() {
        tasks.spawn(repeat(gateway, "quota shares", SHARE_EVERY, move |this| async move {
            let region = &this.regions[index];
            region.tenancies.share(&region.cell).await
        }));
        tasks.spawn(repeat(gateway, "stored bytes", 60 * SECOND, move |this| async move {
            let region = &this.regions[index];
            region.tenancies.meter_storage(&region.cell).await
        }));
        tasks.spawn(repeat(gateway, "cleanup", SECOND, move |this| async move {
            clean_up(&this, &this.regions[index]).await
        }));
    }
    tasks
}

fn repeat<F: Future<Output = Result<()>> + Send, C: Fn(Arc<Gateway>) -> F + Send>(
    gateway: &Arc<Gateway>,
    name: &'static str,
    pause: Duration,
    chore: C,
) -> impl Future<Output = ()> + use<F, C> {
    let gateway = gateway.clone();
    async move {
        loop {
            if let Err(error) = chore(gateway.clone()).await {
                tracing::debug!(chore = name, %error);
            }
            sleep(pause).await;
        }
    }
}

async fn clean_up(gateway: &Gateway, region: &Region) -> Result<()> {
    loop {
        let mut queues_left = false;
        for owner in gateway.control.open_cleanups(&region.name).await? {
            let remaining = region.cell.clean_up(owner).await?;
            gateway.control.report_cleanup(&region.name, owner, remaining).await?;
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
    for region in &gateway.regions {
        if let Err(error) = region.tenancies.save_usage(&gateway.control, gateway.id, &region.name).await {
            tracing::debug!(chore = "usage", %error);
        }
    }
    gateway.directory.save_key_use(&gateway.control).await;
}
