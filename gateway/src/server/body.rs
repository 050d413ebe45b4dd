//! Request bodies, bounded in size, in time, and in the memory that they take together.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use postern_engine::Error;
use tokio::time::{Instant, timeout_at};

use crate::failure::Failure;

/// SDKs write the whole body before they read the answer, so a refused one is read up to this size.
const HARD_CAP: usize = 32 << 20;
const STALL_DEADLINE: Duration = Duration::from_secs(10);
const TOTAL_DEADLINE: Duration = Duration::from_secs(120);
/// Every request may hold this much, so that large bodies cannot crowd out small ones.
const FREE_BYTES: usize = 16 << 10;

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: AtomicUsize::new(0) }
    }
}

pub struct Body {
    incoming: Incoming,
    received: usize,
    started: Instant,
    broken: bool,
}

/// Counts against its budgets until it is dropped.
pub struct LoadedBody<'a> {
    pub bytes: Bytes,
    budgets: &'a [&'a Budget],
    charged: usize,
}

impl LoadedBody<'_> {
    fn charge_up_to(&mut self, size: usize) -> Result<(), Failure> {
        let more = size.saturating_sub(FREE_BYTES) - self.charged;
        self.charged += more;
        let spend =
            |budget: &&&Budget| more > 0 && budget.used.fetch_add(more, Relaxed) + more > budget.limit;
        if self.budgets.iter().filter(spend).count() > 0 { Err(Error::Overloaded.into()) } else { Ok(()) }
    }
}

impl Drop for LoadedBody<'_> {
    fn drop(&mut self) {
        if self.charged > 0 {
            self.budgets.iter().for_each(|budget| _ = budget.used.fetch_sub(self.charged, Relaxed));
        }
    }
}

impl Body {
    pub fn new(incoming: Incoming) -> Self {
        Self { incoming, received: 0, started: Instant::now(), broken: false }
    }

    pub fn exceeds_hard_cap(&self) -> bool {
        self.expected() > HARD_CAP
    }

    fn expected(&self) -> usize {
        self.received.saturating_add(self.incoming.size_hint().lower().try_into().unwrap_or(usize::MAX))
    }

    pub async fn load<'a>(
        &mut self,
        limit: usize,
        budgets: &'a [&'a Budget],
    ) -> Result<LoadedBody<'a>, Failure> {
        let mut loaded = LoadedBody { bytes: Bytes::new(), budgets, charged: 0 };
        let mut gathered = Vec::new();
        loop {
            if self.expected() > limit {
                return Err(Failure::BodyTooLarge(limit));
            }
            let Some(chunk) = self.next_chunk().await? else { break };
            loaded.charge_up_to(self.received)?;
            if gathered.is_empty() && self.incoming.is_end_stream() && self.received <= limit {
                loaded.bytes = chunk;
                return Ok(loaded);
            }
            gathered.extend_from_slice(&chunk);
        }
        loaded.bytes = gathered.into();
        Ok(loaded)
    }

    /// Reads and drops whatever is left. Returns whether the connection can take another request.
    pub async fn discard(&mut self) -> bool {
        while !self.broken && !self.exceeds_hard_cap() {
            if let Ok(None) = self.next_chunk().await {
                return true;
            }
        }
        false
    }

    async fn next_chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        if self.incoming.is_end_stream() {
            return Ok(None);
        }
        let deadline = (Instant::now() + STALL_DEADLINE).min(self.started + TOTAL_DEADLINE);
        let Ok(Ok(frame)) = timeout_at(deadline, self.incoming.frame()).await.map(Option::transpose) else {
            self.broken = true;
            return Err(Failure::BodyIncomplete);
        };
        let chunk = frame.map(|frame| frame.into_data().unwrap_or_default());
        self.received += chunk.as_ref().map_or(0, Bytes::len);
        Ok(chunk)
    }
}
