//! Background work on a cell: totals, retention, reclaiming space, and forgetting old keys.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use postgres_types::ToSql;
use tokio::time::{Instant, sleep, timeout};

use crate::commit::Wake;
use crate::database::describe;
use crate::database::schema::sql;
use crate::{Cell, Result};

const ROWS_PER_STEP: i32 = 2000;
const IDLE_PAUSE: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_secs(60);
/// While messages are flowing, upkeep that frees space rests this many times as long as it has just worked.
pub(crate) const SHORT_REST: u32 = 9;
/// And other upkeep this many. So a vacuum that a deep table or an old snapshot makes slow runs less often.
const LONG_REST: u32 = 50;
/// Time that would be spent on a dead row sooner or later, and so calls for no rest.
const VACUUM_PER_ROW: Duration = Duration::from_micros(2);
/// Each vacuum opens a connection, and has the lanes plan their statements again.
const VACUUM_PAUSE: Duration = Duration::from_secs(2);
const VACUUM_DEADLINE: Duration = Duration::from_secs(60);

#[derive(Debug, ToSql)]
#[postgres(name = "store_change")]
pub(crate) struct StoreChange {
    pub store_id: i64,
    pub messages: i64,
    pub bytes: i64,
    pub added: i64,
    pub received: i64,
    pub removed: i64,
}

pub(crate) fn start(cell: &Arc<Cell>) {
    cell.spawn(keep_vacuumed(cell.clone(), "message", |cell| &cell.dead_messages, 40_000));
    cell.spawn(keep_vacuumed(cell.clone(), "message_group", |cell| &cell.dead_groups, 10_000));
    cell.spawn(keep_at(cell.clone(), "survey", |cell| async move { cell.survey().await }));
    cell.spawn(keep_at(cell.clone(), "sample", |cell| async move { cell.sample().await }));
    let this = cell.clone();
    cell.spawn(async move {
        let (mut tidied, mut took) = (Instant::now(), Duration::ZERO);
        loop {
            // The survey takes a store for quiet after three seconds.
            sleep((took * LONG_REST).clamp(IDLE_PAUSE, 2 * IDLE_PAUSE)).await;
            let started = Instant::now();
            this.logged("totals", this.flush_totals().await);
            took = started.elapsed();
            this.logged("delivery failures", this.save_failures().await);
            if tidied.elapsed() > TIDY_EVERY {
                tidied = Instant::now();
                this.catalog.evict_idle();
                this.logged("tidy", this.tidy().await);
            }
        }
    });
}

/// Repeats a step for as long as it finds work. It returns how many times its own duration to rest.
pub(crate) async fn keep_at<F: Future<Output = Result<Option<u32>>>>(
    cell: Arc<Cell>,
    job: &str,
    step: impl Fn(Arc<Cell>) -> F,
) {
    loop {
        let (started, batches) = (Instant::now(), cell.backlog.batches_taken());
        if let Some(rest_while_busy) = cell.logged(job, step(cell.clone()).await).flatten() {
            let rest = if cell.backlog.batches_taken() == batches { 1 } else { rest_while_busy };
            sleep((started.elapsed() * rest).min(IDLE_PAUSE)).await;
        } else {
            _ = timeout(IDLE_PAUSE, cell.upkeep_due.notified()).await;
        }
    }
}

/// Autovacuum looks once a minute by default, in which a busy queue adds gigabytes of dead rows. Space
/// that is freed sooner is used again while it is still in memory.
async fn keep_vacuumed(cell: Arc<Cell>, table: &str, dead_rows: fn(&Cell) -> &AtomicUsize, threshold: usize) {
    loop {
        sleep(VACUUM_PAUSE).await;
        if dead_rows(&cell).load(Relaxed) >= threshold {
            let (dead, started) = (dead_rows(&cell).swap(0, Relaxed), Instant::now());
            cell.logged("vacuum", cell.vacuum(table).await);
            let wasted = started.elapsed().saturating_sub(VACUUM_PER_ROW.mul_f64(dead as f64));
            sleep((wasted * LONG_REST).saturating_sub(VACUUM_PAUSE)).await;
        }
    }
}

impl Cell {
    /// Outside the pool, since it may outlast a call's deadline. It yields to any other vacuum.
    async fn vacuum(&self, table: &str) -> Result<()> {
        let link = self.connector.connect().await?;
        let statement = format!("vacuum (skip_locked, parallel 0) {table}");
        let vacuum = link.client.batch_execute(&statement);
        timeout(VACUUM_DEADLINE, vacuum)
            .await
            .unwrap_or(Ok(()))
            .map_err(|error| crate::Error::Unavailable(describe(&error)))
    }

    /// Requests already report a database that is down, so background work does so only in debug logs.
    pub(crate) fn logged<T>(&self, job: &str, result: Result<T>) -> Option<T> {
        match &result {
            Err(error @ crate::Error::Aborted(_)) => tracing::warn!(region = self.region, job, %error),
            Err(error) => tracing::debug!(region = self.region, job, %error),
            Ok(_) => {}
        }
        result.ok()
    }

    async fn sample(&self) -> Result<Option<u32>> {
        let sampled = self.database()?.one(sql!("select routines.sample_stores(50)"), &[]).await?;
        Ok(sampled.get::<_, bool>(0).then_some(LONG_REST))
    }

    async fn survey(&self) -> Result<Option<u32>> {
        let session = self.database()?.session().await?;
        let survey = session.one(sql!("select * from routines.upkeep_survey($1)"), &[&ROWS_PER_STEP]).await?;
        let now = self.clock.now();
        for wake in survey.get::<_, Option<Vec<Wake>>>("wakes").unwrap_or_default() {
            self.announce(wake.store_id, wake.band, wake.at, u32::from(wake.at <= now));
        }
        let forget = session.one(sql!("select routines.upkeep_forget($1)"), &[&ROWS_PER_STEP]).await?;
        Ok(match (survey.get::<_, Option<bool>>("freed"), forget.get(0)) {
            (Some(true), _) | (_, true) => Some(SHORT_REST),
            (worked, _) => worked.map(|_| LONG_REST),
        })
    }

    /// Adds this gateway's changes to the stores' totals. If the outcome is unknown they are dropped
    /// rather than risk counting them twice; a later survey corrects the totals.
    pub(crate) async fn flush_totals(&self) -> Result<()> {
        let _one_at_a_time = self.flushing_totals.lock().await;
        let changes = self.catalog.take_changes();
        if changes.is_empty() {
            return Ok(());
        }
        let statement = sql!("select routines.upkeep_add_changes($1)");
        let added = self.database()?.query(statement, &[&changes]).await;
        if added.as_ref().is_err_and(|error| !matches!(error, crate::Error::OutcomeUnknown(_))) {
            self.catalog.restore_changes(&changes);
        }
        added.map(drop)
    }

    async fn tidy(&self) -> Result<()> {
        let statement = sql!(
            "with names as (delete from deleted_queue where deleted_at < routines.clock() - routines.seconds(3600)),
                  paces as (delete from pace where store_id in (
                      select store_id from pace where spent_until < routines.clock() - routines.seconds(3600) for update skip locked))
             delete from demand where reported_at < routines.clock() - routines.seconds(600)"
        );
        self.database()?.query(statement, &[]).await.map(drop)
    }
}
