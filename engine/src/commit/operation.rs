//! What one caller asks of a batch.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::time::Instant;
use uuid::Uuid;

use super::batch::{LARGEST_IN_A_BATCH, SMALL_BYTES};
use super::rows::{ChangeRow, KeyHolder, MoveRow, Payload, SendRow, Verdict};
use crate::queue::{Claimed, Honour, Lease, Queue};
use crate::{Error, Feed, Result, Time};

pub(crate) enum Operation {
    Write(Write),
    Claim(Claim),
}

pub(crate) struct Write {
    pub queue: Arc<Queue>,
    /// Where this write's moves go.
    pub destination: Option<Arc<Queue>>,
    pub sends: Vec<(SendRow, Payload)>,
    pub settles: Vec<Settle>,
    /// To a stream's log. With a settle, only if that succeeds.
    pub append: Option<Append>,
    /// Sends to other queues, which commit or fail with this.
    pub also: Vec<Write>,
    /// Absent for a release, which nobody waits for, and which holds whatever became of the queue.
    pub reply: Option<oneshot::Sender<Result<Written>>>,
}

impl Write {
    pub fn on(queue: &Arc<Queue>) -> Self {
        Self {
            queue: queue.clone(),
            destination: None,
            sends: Vec::new(),
            settles: Vec::new(),
            append: None,
            also: Vec::new(),
            reply: None,
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(&self.also)
    }
}

pub(crate) struct Append {
    pub id: Uuid,
    pub tag: Option<i64>,
    pub key: i64,
    pub due_at: Option<Time>,
    pub published_at: Option<Time>,
    pub payload: Payload,
}

/// With neither a change nor a move, a delete.
pub(crate) struct Settle {
    pub lease: Lease,
    pub honour: Honour,
    pub change: Option<ChangeRow>,
    pub destination: Option<MoveRow>,
}

pub(crate) struct Written {
    pub at: Time,
    /// For each send that has a deduplication key, the message that holds the key.
    pub holders: Vec<Option<KeyHolder>>,
    pub verdicts: Vec<Verdict>,
}

pub(crate) struct Claim {
    /// Orders the queue's waiting claims, oldest first.
    pub ticket: u64,
    pub queue: Arc<Queue>,
    pub wanted: usize,
    pub hide_for: i64,
    pub attempt_key: Option<Uuid>,
    /// Set on a claim from a stream's group.
    pub feed: Option<Arc<Feed>>,
    /// A claim that finds nothing waits until then.
    pub deadline: Instant,
    pub reply: oneshot::Sender<Result<ClaimReply>>,
}

pub(crate) enum ClaimReply {
    Messages(Claimed),
    Empty,
    /// The queue's messages in flight must be counted before any more are claimed.
    Recount,
    /// Nothing was found, but the stream's log has not been read to its end.
    Unfinished,
}

impl Operation {
    pub fn queue(&self) -> &Arc<Queue> {
        match self {
            Self::Write(write) => &write.queue,
            Self::Claim(claim) => &claim.queue,
        }
    }

    /// The queues that must be unchanged for this operation to hold.
    pub fn queues(&self) -> impl Iterator<Item = &Arc<Queue>> {
        let (queue, other, also) = match self {
            Self::Write(write) => {
                (write.reply.as_ref().map(|_| &write.queue), write.destination.as_ref(), &write.also[..])
            }
            Self::Claim(claim) => (Some(&claim.queue), claim.feed.as_ref().map(|feed| &feed.stream), &[][..]),
        };
        queue.into_iter().chain(other).chain(also.iter().map(|part| &part.queue))
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Write(write) => {
                write.parts().map(|part| part.sends.len() + part.settles.len()).sum::<usize>().max(1)
            }
            Self::Claim(claim) => claim.wanted,
        }
    }

    /// What the database will have to write, return or delete of large payloads, as far as can be told.
    pub fn traffic(&self) -> usize {
        match (self, self.queue().state.message_bytes()) {
            (_, ..=SMALL_BYTES) => self.bytes(),
            (Self::Write(write), each) => {
                let is_delete = |settle: &&Settle| settle.change.is_none() && settle.destination.is_none();
                self.bytes() + each * write.settles.iter().filter(is_delete).count()
            }
            (Self::Claim(claim), each @ ..=LARGEST_IN_A_BATCH) => each * claim.wanted,
            (Self::Claim(_), _) => 0,
        }
    }

    /// What it holds in memory.
    pub fn bytes(&self) -> usize {
        let Self::Write(write) = self else { return 0 };
        let changed = write.settles.iter().filter_map(|settle| settle.change.as_ref()?.payload.as_ref());
        write
            .parts()
            .flat_map(|part| &part.sends)
            .map(|(_, payload)| payload)
            .chain(changed)
            .chain(write.append.iter().map(|append| &append.payload))
            .map(|payload| payload.0.len())
            .sum()
    }

    pub fn fail(self, error: Error) {
        match self {
            Self::Write(write) => _ = write.reply.map(|reply| reply.send(Err(error))),
            Self::Claim(claim) => _ = claim.reply.send(Err(error)),
        }
    }
}
