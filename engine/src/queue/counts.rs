//! How many messages a queue holds, at a cost that does not grow with its depth.

use tokio::time::Instant;

use super::Queue;
use super::probe::ProbeRow;
use super::state::REST_FACTOR;
use crate::database::schema::sql;
use crate::{Cell, Result};

/// Beyond this many, a count comes from running totals and may lag.
const EXACT_UP_TO: i64 = 10_000;

#[derive(Clone, Copy, Debug)]
pub struct Counts {
    /// Includes those that wait behind a locked group.
    pub ready: u64,
    pub in_flight: u64,
    pub delayed: u64,
}

impl Cell {
    pub async fn counts(&self, queue: &Queue) -> Result<Counts> {
        self.count_up_to(queue, EXACT_UP_TO, EXACT_UP_TO).await
    }

    async fn count_up_to(&self, queue: &Queue, ready: i64, hidden: i64) -> Result<Counts> {
        let probe = ProbeRow::new(queue, &queue.bands, self.clock.now());
        let statement = sql!("select * from routines.inspect_counts($1, $2, $3, $4)");
        let row = self
            .database()?
            .one(statement, &[&probe, &ready, &hidden, &queue.state.unflushed().messages])
            .await?;
        let count = |column| row.get::<_, i64>(column) as u64;
        Ok(Counts { ready: count("ready"), in_flight: count("in_flight"), delayed: count("delayed") })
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
        let in_flight = self.count_up_to(queue, -1, EXACT_UP_TO.max(limit as i64)).await?.in_flight;
        queue.state.allow(mark, limit, in_flight);
        *full_until = (in_flight >= limit).then(|| started + started.elapsed() * REST_FACTOR);
        Ok(in_flight < limit)
    }
}
