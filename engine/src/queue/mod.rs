//! Queues: what they are, and each thing that can be done with one.

mod band;
mod body;
mod browse;
mod catalog;
mod content;
mod counts;
mod history;
mod kind;
mod manage;
mod move_task;
mod notify;
mod probe;
mod receipt;
mod receive;
mod send;
mod settings;
mod settle;
mod state;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

pub(crate) use band::Band;
pub use band::Priority;
pub use body::Body;
pub use browse::{MessageState, Page};
pub(crate) use catalog::Catalog;
pub use content::{Attribute, Content};
pub use counts::Counts;
pub use history::{Point, Span};
pub use kind::Kind;
pub use manage::{Creation, CreationRules, Listing, NewQueue};
pub(crate) use manage::{delete_entries, discard_stores, lock_account, replace_store};
pub use move_task::{MoveStatus, MoveTask};
pub(crate) use notify::Outbox;
pub(crate) use probe::Prober;
pub(crate) use receipt::Lease;
pub use receipt::fuzz_receipt;
pub(crate) use receive::Claimed;
pub use receive::{Message, Receive};
pub use send::{LONGEST_DELAY_SECONDS, NewMessage, Sent};
pub use settings::{Backoff, DeadLetter, Lacking, Ordering, Settings};
pub use settle::{Change, Changed, Honour, Refusal};
pub(crate) use state::{QueueState, Scan, ScanResult};

use crate::{Cell, Owner, Time};

pub type Tags = BTreeMap<String, String>;

/// A queue as it was when it was looked up. Every call checks that it still is, and otherwise fails
/// with [`crate::Error::Stale`].
pub struct Queue {
    pub owner: Owner,
    pub kind: Kind,
    pub name: String,
    pub settings: Settings,
    pub tags: Tags,
    pub created_at: Time,
    pub modified_at: Time,
    pub(crate) id: i64,
    pub(crate) version: i64,
    pub(crate) store_id: i64,
    /// The bands that messages have used, best first.
    pub(crate) bands: Vec<Band>,
    expired_before: Time,
    pub(crate) state: Arc<QueueState>,
    cell: Weak<Cell>,
    derived: OnceLock<Box<dyn Any + Send + Sync>>,
    members: tokio::sync::OnceCell<Box<dyn Any + Send + Sync>>,
}

impl Queue {
    /// The only cell to use it with: its numbers mean other queues elsewhere.
    pub fn cell(&self) -> Arc<Cell> {
        self.cell.upgrade().expect("a cell outlives the calls on it")
    }

    pub fn is_ordered(&self) -> bool {
        self.settings.ordering.is_some()
    }

    /// The name in the catalogue of something that belongs to this topic or stream.
    pub fn member_name(&self, own_name: &str) -> String {
        format!("{}/{own_name}", self.name)
    }

    /// The name of the topic or stream that this belongs to.
    pub fn parent_name(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    pub fn is_same_version(&self, other: &Queue) -> bool {
        (self.id, self.version) == (other.id, other.version)
    }

    /// Keeps one value that the caller works out from this version of the settings.
    ///
    /// # Panics
    /// If asked for two different types.
    pub fn derived<T: Any + Send + Sync>(&self, derive: impl FnOnce() -> T) -> &T {
        self.derived.get_or_init(|| Box::new(derive())).downcast_ref().expect("one type is derived")
    }

    /// As [`Self::derived`], for what belongs to this version and must be read first.
    pub async fn members<T: Any + Send + Sync>(
        &self,
        read: impl Future<Output = crate::Result<T>>,
    ) -> crate::Result<&T> {
        let members =
            self.members.get_or_try_init(|| async { Ok::<_, crate::Error>(Box::new(read.await?) as Box<_>) });
        Ok(members.await?.downcast_ref().expect("one type is read"))
    }

    /// Messages retained from this time or before have expired.
    pub(crate) fn cutoff(&self, now: Time) -> Time {
        (now - Duration::from_secs(self.settings.retention_seconds.into())).max(self.expired_before)
    }
}

pub(crate) fn start_tasks(cell: &Arc<Cell>) {
    cell.spawn(notify::listen(cell.clone()));
    cell.spawn(notify::publish(cell.clone()));
    cell.spawn(probe::serve(cell.clone()));
    cell.spawn(move_task::supervise(cell.clone()));
}
