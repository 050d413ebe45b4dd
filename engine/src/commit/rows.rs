//! The composite types of `sql/`, field for field. Durations are nanoseconds.

use bytes::Bytes;
use postgres_types::{FromSql, IsNull, ToSql, Type, accepts, to_sql_checked};
use uuid::Uuid;

use crate::Time;
use crate::queue::{Band, Queue};

/// Cheap to clone, so that a batch can be planned again.
#[derive(Clone, Debug)]
pub(crate) struct Payload(pub Bytes);

impl ToSql for Payload {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut bytes::BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(&self.0);
        Ok(IsNull::No)
    }
    accepts!(BYTEA);
    to_sql_checked!();
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, ToSql, FromSql)]
#[postgres(name = "queue_ref")]
pub(crate) struct QueueRef {
    id: i64,
    version: i64,
}

impl From<&std::sync::Arc<Queue>> for QueueRef {
    fn from(queue: &std::sync::Arc<Queue>) -> Self {
        Self { id: queue.id, version: queue.version }
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, ToSql)]
#[postgres(name = "group_ref")]
pub(crate) struct GroupRef {
    pub store_id: i64,
    pub group_key: i64,
    pub band: Band,
    pub ordered: bool,
    pub cutoff: Time,
}

#[derive(Debug, ToSql)]
#[postgres(name = "send")]
pub(crate) struct SendRow {
    pub store_id: i64,
    pub id: Uuid,
    pub band: Band,
    pub group_key: Option<i64>,
    pub ordered: bool,
    pub delay: i64,
    pub retention_delay: i64,
    pub time_to_live: Option<i64>,
    pub lease: i32,
    pub deduplication_key: Option<Uuid>,
}

#[derive(Clone, Copy, Debug, FromSql)]
#[postgres(name = "key_holder")]
pub(crate) struct KeyHolder {
    pub key: Uuid,
    pub message_id: Uuid,
    pub sequence: Option<i64>,
}

#[derive(Clone, Debug, Default, ToSql)]
#[postgres(name = "change")]
pub(crate) struct ChangeRow {
    pub hide_for: i64,
    pub hide_limit: Option<i64>,
    pub new_lease: bool,
    pub release_from: Option<Time>,
    pub backoff: Option<BackoffRow>,
    pub payload: Option<Payload>,
}

#[derive(Clone, Debug, ToSql)]
#[postgres(name = "move")]
pub(crate) struct MoveRow {
    pub store_id: i64,
    pub ordered: bool,
    pub origin: Option<String>,
    pub new_id: Option<Uuid>,
}

#[derive(Debug, ToSql)]
#[postgres(name = "settle")]
pub(crate) struct SettleRow<'a> {
    pub store_id: i64,
    pub id: Uuid,
    pub lease: Option<i32>,
    pub must_be_hidden: bool,
    pub cutoff: Time,
    pub change: Option<&'a ChangeRow>,
    #[postgres(name = "move")]
    pub destination: Option<&'a MoveRow>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    Done { stored_bytes: i64 },
    Gone,
    StaleReceipt,
    PastHideLimit,
}

impl From<i32> for Verdict {
    fn from(code: i32) -> Self {
        match code {
            0.. => Self::Done { stored_bytes: code.into() },
            -1 => Self::Gone,
            -2 => Self::StaleReceipt,
            _ => Self::PastHideLimit,
        }
    }
}

#[derive(Debug, ToSql)]
#[postgres(name = "claim")]
pub(crate) struct ClaimRow<'a> {
    pub store_id: i64,
    pub ordered: bool,
    pub cutoff: Time,
    pub bands: &'a [Band],
    pub cursors: &'a [Time],
    pub first_slot: i32,
    pub slots: i32,
    pub rate: Option<i32>,
}

#[derive(Clone, Copy, Debug, ToSql)]
#[postgres(name = "backoff")]
pub(crate) struct BackoffRow {
    pub first: i64,
    pub longest: i64,
}

impl BackoffRow {
    pub fn of(queue: &Queue) -> Option<Self> {
        let nanos = |seconds: u32| i64::from(seconds) * 1_000_000_000;
        let backoff = queue.settings.backoff?;
        Some(Self { first: nanos(backoff.first_seconds), longest: nanos(backoff.longest_seconds) })
    }
}

#[derive(Debug, FromSql)]
#[postgres(name = "hold")]
pub(crate) struct Hold {
    pub store_id: i64,
    pub until: Time,
}

#[derive(Debug, ToSql)]
#[postgres(name = "attempt")]
pub(crate) struct AttemptRow {
    pub store_id: i64,
    pub key: Uuid,
    pub first_slot: i32,
    pub last_slot: i32,
}

#[derive(Debug, FromSql)]
#[postgres(name = "leased")]
pub(crate) struct Leased {
    pub slot: i32,
    pub ready_at: Time,
    #[postgres(name = "store_id")]
    _store_id: i64,
    pub id: Uuid,
    pub band: Band,
    pub group_key: Option<i64>,
    pub sequence: Option<i64>,
    pub lease: i32,
    pub receive_count: i32,
    pub sent_at: Time,
    pub first_received_at: Option<Time>,
    pub visible_at: Time,
    pub retained_from: Time,
    pub expires_at: Option<Time>,
    pub origin: Option<String>,
    /// Absent if it is large.
    pub payload: Option<Vec<u8>>,
}

#[derive(Debug, FromSql)]
#[postgres(name = "wake")]
pub(crate) struct Wake {
    pub store_id: i64,
    pub band: Band,
    pub at: Time,
}

#[derive(Debug, FromSql, ToSql)]
#[postgres(name = "growth")]
pub(crate) struct Growth {
    pub store_id: i64,
    pub entries: i32,
    pub bytes: i64,
}

#[derive(Debug, ToSql)]
#[postgres(name = "append")]
pub(crate) struct AppendRow<'a> {
    pub log: i32,
    pub rank: Option<i32>,
    pub id: Uuid,
    pub tag: Option<i64>,
    pub key: i64,
    pub published_at: Option<Time>,
    pub due_at: Option<Time>,
    pub after_settle: Option<i32>,
    pub payload: &'a Payload,
}

#[derive(Debug, ToSql)]
#[postgres(name = "feed")]
pub(crate) struct FeedRow<'a> {
    pub store_id: i64,
    pub stream_id: i64,
    pub band: Band,
    pub cursor: Time,
    pub cutoff: Time,
    pub tags: &'a [i64],
    pub slots: i32,
}

#[derive(Debug, FromSql)]
#[postgres(name = "fed")]
pub(crate) struct Fed {
    pub store_id: i64,
    pub pointers: i32,
    pub more: bool,
}

impl Leased {
    /// What a pointer into a stream's log takes to store.
    pub const POINTER_BYTES: usize = 17;

    /// Its payload was left out, or is a pointer, as `is_pointer` in `sql/feed.sql` has it.
    pub fn lacks_content(&self) -> bool {
        self.payload.as_ref().is_none_or(|payload| payload.len() == Self::POINTER_BYTES && payload[0] == 2)
    }
}
