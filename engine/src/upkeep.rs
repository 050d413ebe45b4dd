//! Background work on a cell: totals, retention, reclaiming purged messages, and forgetting old keys.

use std::sync::Arc;
use std::time::Duration;

use postgres_types::ToSql;
use tokio::time::{Instant, sleep, timeout};

use crate::commit::Wake;
use crate::database::schema::sql;
use crate::{Cell, Result};

const ROWS_PER_STEP: i32 = 2000;
const IDLE_PAUSE: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_secs(60);
/// While messages are flowing, upkeep rests this many times as long as it has just worked.
const REST_WHILE_BUSY: u32 = 9;

#[derive(Debug, ToSql)]
#[postgres(name = "store_change")]
pub(crate) struct StoreChange {
    pub store_id: i64,
    pub messages: i64,
    pub bytes: i64,
}

pub(crate) fn start(cell: &Arc<Cell>) {
    let this = cell.clone();
    cell.spawn(async move {
        loop {
            let (started, batches) = (Instant::now(), this.backlog.batches_taken());
            if this.logged("survey", this.step().await) == Some(true) {
                let rest = if this.backlog.batches_taken() == batches { 1 } else { REST_WHILE_BUSY };
                sleep((started.elapsed() * rest).min(IDLE_PAUSE)).await;
            } else {
                _ = timeout(IDLE_PAUSE, this.upkeep_due.notified()).await;
            }
        }
    });
    let this = cell.clone();
    cell.spawn(async move {
        let mut tidied = Instant::now();
        loop {
            sleep(IDLE_PAUSE).await;
            this.logged("totals", this.flush_totals().await);
            if tidied.elapsed() > TIDY_EVERY {
                tidied = Instant::now();
                this.catalog.evict_idle();
                this.logged("tidy", this.tidy().await);
            }
        }
    });
}

impl Cell {
    /// Requests already report a database that is down, so background work does so only in debug logs.
    pub(crate) fn logged<T>(&self, job: &str, result: Result<T>) -> Option<T> {
        match &result {
            Err(error @ crate::Error::Aborted(_)) => tracing::warn!(region = self.region, job, %error),
            Err(error) => tracing::debug!(region = self.region, job, %error),
            Ok(_) => {}
        }
        result.ok()
    }

    /// Returns whether more work is waiting.
    async fn step(&self) -> Result<bool> {
        let mut session = self.database()?.session().await?;
        let survey = session.one(sql!("select * from routines.upkeep_survey($1)"), &[&ROWS_PER_STEP]).await?;
        let now = self.clock.now();
        for wake in survey.get::<_, Option<Vec<Wake>>>("wakes").unwrap_or_default() {
            self.announce(wake.store_id, wake.band, wake.at, u32::from(wake.at <= now));
        }
        let forget = session.one(sql!("select routines.upkeep_forget($1)"), &[&ROWS_PER_STEP]).await?;
        Ok(survey.get("worked") || forget.get(0))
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
            "with names as (delete from deleted_queue where deleted_at < routines.clock() - routines.seconds(3600))
             delete from demand where reported_at < routines.clock() - routines.seconds(600)"
        );
        self.database()?.query(statement, &[]).await.map(drop)
    }
}
