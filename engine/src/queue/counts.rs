//! How many messages a queue holds, at a cost that does not grow with its depth.

use tokio::time::Instant;

use super::Queue;
use super::probe::ProbeRow;
use super::state::REST_FACTOR;
use crate::database::schema::sql;
use crate::{Cell, Result, Time};

/// Beyond this many, a count comes from running totals and may lag.
const EXACT_UP_TO: i64 = 10_000;
const ROUGHLY_BEYOND: i64 = 10;

#[derive(Clone, Copy, Debug, Default, serde::Serialize, utoipa::ToSchema)]
pub struct Counts {
    /// Includes those that wait behind a locked group.
    pub ready: u64,
    pub in_flight: u64,
    pub delayed: u64,
    /// Of the messages that are ready or in flight. In a deep queue, only those at its head are looked at.
    pub oldest_age_seconds: u64,
}

impl Cell {
    pub async fn counts(&self, queue: &Queue) -> Result<Counts> {
        self.count_up_to(queue, EXACT_UP_TO, EXACT_UP_TO).await
    }

    /// For a listing: beyond a few messages, the running totals stand in.
    pub async fn rough_counts(&self, queues: &[&Queue]) -> Result<Vec<Counts>> {
        self.count_all(queues, ROUGHLY_BEYOND, EXACT_UP_TO).await
    }

    async fn count_up_to(&self, queue: &Queue, ready: i64, hidden: i64) -> Result<Counts> {
        Ok(self.count_all(&[queue], ready, hidden).await?.pop().unwrap_or_default())
    }

    async fn count_all(&self, queues: &[&Queue], ready: i64, hidden: i64) -> Result<Vec<Counts>> {
        let now = self.clock.now();
        let probes: Vec<_> = queues.iter().map(|queue| ProbeRow::new(queue, &queue.bands, now)).collect();
        let unflushed =
            |queue: &&Queue| self.catalog.state(queue.store_id).map_or(0, |state| state.unflushed().messages);
        let unflushed: Vec<_> = queues.iter().map(unflushed).collect();
        let statement = sql!("select * from routines.inspect_counts($1, $2, $3, $4)");
        let counts = |row: &tokio_postgres::Row| {
            let [ready, in_flight, delayed] = [0, 1, 2].map(|column| row.get::<_, i64>(column) as u64);
            let oldest_age_seconds = row.get::<_, Option<Time>>(3).map_or(0, |at| now.since(at).as_secs());
            Counts { ready, in_flight, delayed, oldest_age_seconds }
        };
        Ok(self
            .database()?
            .query(statement, &[&probes, &unflushed, &ready, &hidden])
            .await?
            .iter()
            .map(counts)
            .collect())
    }

    /// Counts only when this gateway's claims since the last count may have used up the room.
    pub(super) async fn has_room_in_flight(&self, queue: &Queue, limit: u64) -> Result<bool> {
        if queue.state.needs_count(limit).is_none() {
            return Ok(true);
        }
        let mut full_until = queue.state.full_until.lock().await;
        let Some(mark) = queue.state.needs_count(limit) else { return Ok(true) };
        let started = Instant::now();
        if full_until.is_some_and(|until| started < until) {
            return Ok(false);
        }
        let in_flight = Box::pin(self.count_up_to(queue, -1, EXACT_UP_TO.max(limit as i64))).await?.in_flight;
        queue.state.allow(mark, limit, in_flight);
        *full_until = (in_flight >= limit).then(|| started + started.elapsed() * REST_FACTOR);
        Ok(in_flight < limit)
    }
}
