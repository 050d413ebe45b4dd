use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Content;

use utoipa::ToSchema;

use crate::{Notes, StreamType};

/// Stored as JSON, from which `sql/upkeep.sql` reads the retention, the delay and the ordering.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub visibility_seconds: u32,
    pub delay_seconds: u32,
    pub retention_seconds: u32,
    /// How long a receive waits when it does not say.
    pub wait_seconds: u32,
    pub max_message_bytes: u32,
    /// Applies to messages sent from now on.
    pub encrypted: bool,
    /// Fixed, as present or absent, when the queue is made.
    pub ordering: Option<Ordering>,
    pub dead_letter: Option<DeadLetter>,
    /// Nothing is delivered; everything else goes on.
    pub paused: bool,
    /// From 1 to a million, over all gateways.
    pub deliveries_per_second: Option<u32>,
    pub backoff: Option<Backoff>,
    /// Set on streams only.
    pub stream_type: Option<StreamType>,
    /// Settings that belong to a protocol.
    pub notes: Notes,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            visibility_seconds: 30,
            delay_seconds: 0,
            retention_seconds: 4 * 86_400,
            wait_seconds: 0,
            max_message_bytes: 1 << 20,
            encrypted: true,
            ordering: None,
            dead_letter: None,
            paused: false,
            deliveries_per_second: None,
            backoff: None,
            stream_type: None,
            notes: Notes::new(),
        }
    }
}

/// Each group's messages are delivered in the order sent, to one receiver at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ordering {
    pub deduplicate_by_content: bool,
    pub deduplicate_per_group: bool,
}

/// How long a message that was not deleted stays hidden beyond its visibility timeout. The wait doubles with
/// each receive, and is drawn at random from the upper half of that.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Backoff {
    pub first_seconds: u32,
    pub longest_seconds: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DeadLetter {
    /// A queue of the same account and region.
    pub queue: String,
    pub max_receives: u32,
}

#[derive(Clone, Copy)]
pub enum Lacking {
    Group,
    DeduplicationId,
}

impl Ordering {
    pub fn check(self, has_group: bool, has_deduplication_id: bool) -> Result<(), Lacking> {
        match (has_group, has_deduplication_id || self.deduplicate_by_content) {
            (false, _) => Err(Lacking::Group),
            (_, false) => Err(Lacking::DeduplicationId),
            _ => Ok(()),
        }
    }

    /// Checks a message, and derives its deduplication id from its body if it has none.
    pub fn complete(self, content: &mut Content) -> Result<(), Lacking> {
        self.check(content.group.is_some(), content.deduplication_id.is_some())?;
        content.deduplication_id.get_or_insert_with(|| hex::encode(Sha256::digest(&*content.body)));
        Ok(())
    }
}
