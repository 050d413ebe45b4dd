use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use uuid::Uuid;

use super::{Band, Content, Lease, Priority, Queue};
use crate::commit::{Operation, Payload, SendRow, Write, Written, answered};
use crate::time::nanos;
use crate::{Cell, Error, Result, Time};

pub const LONGEST_DELAY_SECONDS: u32 = 40 * 86_400;
/// A longer delay does not use up the message's retention.
const SHORT_DELAY: Duration = Duration::from_secs(900);
/// Stands for a message that never expires, and keeps every sum of times within 64 bits.
pub(super) const LONGEST_LIFE: Duration = Duration::from_secs(100 * 365 * 86_400);

#[derive(Default)]
pub struct NewMessage {
    pub content: Content,
    pub priority: Priority,
    /// Overrides the queue's delay.
    pub delay: Option<Duration>,
    /// Overrides the queue's retention.
    pub time_to_live: Option<Duration>,
    /// Whether the sender gets a receipt, with which to change the message before anyone receives it.
    pub with_receipt: bool,
    /// Counts in place of the content's deduplication id, if it has one.
    pub deduplicate_as: Option<Uuid>,
}

/// For a duplicate, the id and sequence number are those of the first message.
pub struct Sent {
    pub id: Uuid,
    pub sequence: Option<i64>,
    pub sent_at: Time,
    pub receipt: Option<String>,
}

impl Cell {
    /// Stores all of the messages or none. With no messages, it only checks the queue's version.
    pub async fn send(&self, queue: &Arc<Queue>, messages: &[NewMessage]) -> Result<Vec<Sent>> {
        let sends = self.prepare_sends(queue, messages).await?;
        let lease = |(send, _): &(SendRow, _)| Lease {
            id: send.id,
            version: send.lease,
            band: send.band,
            group_key: send.group_key,
        };
        let leases: Vec<_> = sends.iter().map(lease).collect();

        let written = self.submit(Write { sends, ..Write::on(queue) }).await?;
        let sent = leases.into_iter().zip(written.holders).map(|(lease, holder)| Sent {
            id: holder.map_or(lease.id, |holder| holder.message_id),
            sequence: holder.and_then(|holder| holder.sequence),
            sent_at: written.at,
            receipt: (lease.version > 0).then(|| lease.to_receipt(self.signer(queue))),
        });
        Ok(sent.collect())
    }

    pub(crate) async fn prepare_sends(
        &self,
        queue: &Arc<Queue>,
        messages: &[NewMessage],
    ) -> Result<Vec<(SendRow, Payload)>> {
        let prepare = |message| Ok((self.send_row(queue, message)?, self.payload(queue, &message.content)));
        let sends = messages.iter().map(prepare).collect::<Result<Vec<_>>>()?;
        self.require_bands(queue, sends.iter().map(|(send, _)| send.band)).await?;
        Ok(sends)
    }

    pub(crate) fn send_row(&self, queue: &Queue, message: &NewMessage) -> Result<SendRow> {
        let NewMessage { content, priority, .. } = message;
        let ordering = queue.settings.ordering;
        if ordering.is_some() && (content.group.is_none() || content.deduplication_id.is_none()) {
            return Err(Error::Invalid(
                "a message for an ordered queue needs a group and a deduplication id".into(),
            ));
        }
        if ordering.is_some() && *priority != Priority::default() {
            return Err(Error::Invalid("an ordered queue has no priorities".into()));
        }
        let group = content.group.as_deref().map(str::as_bytes);
        let scope =
            group.filter(|_| ordering.is_some_and(|rules| rules.deduplicate_per_group)).unwrap_or_default();
        let deduplication_key = content.deduplication_id.as_ref().map(|id| {
            let id = message.deduplicate_as.as_ref().map_or(id.as_bytes(), |other| other.as_bytes());
            let parts = [&queue.store_id.to_be_bytes(), scope, id];
            Uuid::from_bytes(self.keyring.short_digest("deduplication", &parts))
        });
        let delay = message.delay.unwrap_or(Duration::from_secs(queue.settings.delay_seconds.into()));
        Ok(SendRow {
            store_id: queue.store_id,
            id: Uuid::now_v7(),
            band: Band::new(*priority, group.is_some()),
            group_key: group.map(|group| self.group_key(group)),
            ordered: ordering.is_some(),
            delay: nanos(delay),
            retention_delay: if delay > SHORT_DELAY { nanos(delay) } else { 0 },
            time_to_live: message.time_to_live.map(|life| nanos(life.min(LONGEST_LIFE))),
            lease: message.with_receipt.into(),
            deduplication_key,
        })
    }

    pub(crate) fn group_key(&self, group: &[u8]) -> i64 {
        i64::from_be_bytes(self.keyring.short_digest("group", &[group]))
    }

    pub(crate) fn payload(&self, queue: &Queue, content: &Content) -> Payload {
        Payload(content.encode(&self.keyring, queue.owner.account, queue.settings.encrypted).into())
    }

    /// The write goes ahead even if this future is dropped. Receivers that wait for what it sends join its batch.
    pub(crate) async fn submit(&self, write: Write) -> Result<Written> {
        self.database()?;
        let at_once = |part: &Write| part.sends.iter().filter(|(send, _)| send.delay == 0).count();
        let wakes: Vec<_> = write
            .parts()
            .filter(|part| at_once(part) > 0)
            .map(|part| (part.queue.clone(), at_once(part)))
            .collect();
        let woken = || wakes.iter().flat_map(|(queue, messages)| queue.state.unpark(*messages)).collect();
        let (reply, answer) = oneshot::channel();
        self.backlog.submit(Operation::Write(Write { reply: Some(reply), ..write }), woken);
        answered(answer.await)
    }
}
