//! Bodies, bounded in size, in time, and in the memory that they take together.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use postern_engine::{Error, heavy};
use tokio::time::{Instant, timeout_at};

use super::Response;
use super::watchdog::{Busy, Unwritten};
use crate::failure::Failure;

/// SDKs write the whole body before they read the answer, so a refused one is read up to this size.
const HARD_CAP: usize = 32 << 20;
const STALL_DEADLINE: Duration = Duration::from_secs(10);
const TOTAL_DEADLINE: Duration = Duration::from_secs(120);
/// Every request may hold this much, so that large bodies cannot crowd out small ones.
const FREE_BYTES: usize = 16 << 10;
/// How much room is made for a body on its sender's word alone.
const RESERVED_BYTES: usize = 128 << 10;

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicUsize::new(0) })
    }

    pub fn has_room_for(&self, size: usize) -> bool {
        size <= FREE_BYTES || self.used.load(Relaxed) + size <= self.limit
    }
}

/// Counts against its budgets until it is dropped.
#[derive(Default)]
struct Charge {
    budgets: Vec<Arc<Budget>>,
    bytes: usize,
}

impl Charge {
    /// Returns whether the budgets can bear it.
    fn raise_to(&mut self, size: usize, budgets: &[&Arc<Budget>]) -> bool {
        let more = size.saturating_sub(FREE_BYTES) - self.bytes;
        if more > 0 && self.bytes == 0 {
            self.budgets = budgets.iter().copied().cloned().collect();
        }
        self.bytes += more;
        self.budgets
            .iter()
            .filter(|budget| budget.used.fetch_add(more, Relaxed) + more > budget.limit)
            .count()
            == 0
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.budgets.iter().for_each(|budget| _ = budget.used.fetch_sub(self.bytes, Relaxed));
    }
}

struct HeldReply {
    bytes: Bytes,
    _until_written: (Charge, Unwritten),
}

impl AsRef<[u8]> for HeldReply {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// A large reply counts against the budgets, and against its connection's patience, until it is written.
pub(super) fn hold_reply(response: Response, budgets: &[&Arc<Budget>], busy: &Busy) -> Response {
    if response.body().size_hint().lower() <= FREE_BYTES as u64 {
        return response;
    }
    response.map(|body| {
        let (bytes, mut charge) = (body.into_inner().unwrap_or_default(), Charge::default());
        charge.raise_to(bytes.len(), budgets);
        Bytes::from_owner(HeldReply { bytes, _until_written: (charge, busy.unwritten_reply()) }).into()
    })
}

pub struct Body {
    incoming: Incoming,
    received: usize,
    started: Instant,
    broken: bool,
}

pub struct LoadedBody {
    pub bytes: Bytes,
    charge: Charge,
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

    pub async fn load(&mut self, limit: usize, budgets: &[&Arc<Budget>]) -> Result<LoadedBody, Failure> {
        let mut loaded = LoadedBody { bytes: Bytes::new(), charge: Charge::default() };
        let mut gathered = Vec::new();
        loop {
            if self.expected() > limit {
                return Err(Failure::BodyTooLarge(limit));
            }
            let Some(chunk) = self.next_chunk().await? else { break };
            if !loaded.charge.raise_to(self.received, budgets) {
                return Err(Error::Overloaded.into());
            }
            if gathered.is_empty() && self.incoming.is_end_stream() && self.received <= limit {
                loaded.bytes = chunk;
                break;
            }
            gathered.reserve(self.expected().min(RESERVED_BYTES).saturating_sub(gathered.len()));
            gathered.extend_from_slice(&chunk);
        }
        if !gathered.is_empty() {
            loaded.bytes = gathered.into();
        }
        heavy::bear(loaded.bytes.len()).await;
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
