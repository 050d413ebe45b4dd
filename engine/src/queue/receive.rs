//! Receiving, from the claim to the decrypted message. The caller may go at any `.await`: whatever was
//! claimed for it is then released, and does not count as received.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until, timeout_at};
use uuid::Uuid;

use super::probe::POLL_EVERY;
use super::send::LONGEST_LIFE;
use super::{Content, Honour, Kind, Lease, Priority, Queue};
use crate::commit::{ChangeRow, Claim, ClaimReply, Leased, MoveRow, Operation, Settle, Verdict, Write};
use crate::database::schema::sql;
use crate::keyring::Unreadable;
use crate::time::nanos;
use crate::{Cell, Error, Result, Time, heavy};

/// How often a waiting receive looks again while the queue is at its limit of messages in flight.
const FULL_QUEUE_POLL: Duration = Duration::from_millis(200);
/// How long a receive that does not wait goes on past dead letters, or entries that it cannot take.
const PATIENCE: Duration = Duration::from_secs(1);

const LONGEST_DEAD_LETTER_CHAIN: usize = 20;

pub struct Receive<'a> {
    pub max_messages: usize,
    pub hide_for: Duration,
    /// Until when to wait for a first message.
    pub deadline: Instant,
    pub in_flight_limit: u64,
    /// On an ordered queue, a repeat within five minutes gets the same messages, if they are untouched.
    pub attempt_id: Option<&'a str>,
    /// For a stream's group: unless empty, entries with other tags are skipped, for the whole group.
    pub tags: &'a [&'a str],
}

impl Receive<'_> {
    /// For Postern's own work: no waiting, and no limit in flight.
    pub fn at_once() -> Self {
        Self {
            max_messages: 1,
            hide_for: Duration::ZERO,
            deadline: Instant::now(),
            in_flight_limit: u32::MAX.into(),
            attempt_id: None,
            tags: &[],
        }
    }
}

pub struct Message {
    pub id: Uuid,
    /// Empty for a message that was only peeked at.
    pub receipt: String,
    pub content: Content,
    pub priority: Priority,
    pub sequence: Option<i64>,
    pub receive_count: u32,
    pub sent_at: Time,
    pub first_received_at: Option<Time>,
    pub visible_at: Time,
    /// `None` if it never does.
    pub expires_at: Option<Time>,
    /// For a dead letter, the queue that it came from.
    pub origin: Option<String>,
}

impl Leased {
    pub(super) fn to_lease(&self) -> Lease {
        Lease { id: self.id, version: self.lease, band: self.band, group_key: self.group_key }
    }
}

pub(super) fn stored_bytes(messages: &[Leased]) -> usize {
    messages.iter().flat_map(|message| &message.payload).map(Vec::len).sum()
}

/// Leased messages that nobody has taken yet. Dropping them releases them.
pub(crate) struct Claimed {
    cell: Arc<Cell>,
    queue: Arc<Queue>,
    pub(super) messages: Vec<Leased>,
}

impl Claimed {
    pub fn new(cell: &Arc<Cell>, queue: Arc<Queue>, messages: Vec<Leased>) -> Self {
        Self { cell: cell.clone(), queue, messages }
    }

    /// Moves the chosen messages in one commit, and returns how many were still there to move.
    pub(super) async fn move_to(
        &mut self,
        destination: Arc<Queue>,
        chosen: impl Fn(&Leased) -> bool,
        row: impl Fn() -> MoveRow,
    ) -> Result<usize> {
        let leases: Vec<_> =
            self.messages.iter().filter(|message| chosen(message)).map(Leased::to_lease).collect();
        self.cell.require_bands(&destination, leases.iter().map(|lease| lease.band)).await?;
        let settle = |lease| Settle { lease, honour: Honour::Latest, change: None, destination: Some(row()) };
        let settles = leases.into_iter().map(settle).collect();
        let written = self
            .cell
            .submit(Write { destination: Some(destination), settles, ..Write::on(&self.queue) })
            .await?;
        self.messages.retain(|message| !chosen(message));
        Ok(written.verdicts.iter().filter(|verdict| matches!(verdict, Verdict::Done { .. })).count())
    }
}

impl Drop for Claimed {
    fn drop(&mut self) {
        if self.messages.is_empty() {
            return;
        }
        let release = |message: &Leased| Settle {
            lease: message.to_lease(),
            honour: Honour::Latest,
            change: Some(ChangeRow {
                release_from: Some(message.visible_at),
                new_lease: true,
                ..Default::default()
            }),
            destination: None,
        };
        let settles = self.messages.iter().map(release).collect();
        self.cell.backlog.resubmit([Operation::Write(Write { settles, ..Write::on(&self.queue) })]);
    }
}

/// A claim that is in a batch or parked.
struct Waiting<'a> {
    queue: &'a Queue,
    ticket: u64,
    answer: oneshot::Receiver<Result<ClaimReply>>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        // Closed first: a lane parks only claims that are still open.
        self.answer.close();
        self.queue.state.withdraw(self.ticket);
    }
}

impl Cell {
    pub async fn receive(
        self: &Arc<Self>,
        queue: &Arc<Queue>,
        request: &Receive<'_>,
    ) -> Result<Vec<Message>> {
        let attempt_key = request.attempt_id.filter(|_| queue.is_ordered()).map(|id| {
            Uuid::from_bytes(
                self.keyring.short_digest("attempt", &[&queue.store_id.to_be_bytes(), id.as_bytes()]),
            )
        });
        if let Some(key) = attempt_key
            && let Some(messages) = Box::pin(self.repeat_attempt(queue, key, request.hide_for)).await?
        {
            return Ok(messages);
        }
        let give_up = request.deadline.max(Instant::now() + PATIENCE);
        while let Some(mut claimed) = self.claim(queue, request, attempt_key).await? {
            // What is rare is boxed, so that a waiting receive does not keep the room for it.
            if queue.settings.dead_letter.is_some() {
                Box::pin(self.move_dead_letters(&mut claimed)).await?;
            }
            self.fetch_large_payloads(queue, &mut claimed.messages).await?;
            let bytes = stored_bytes(&claimed.messages);
            queue.state.note_message_bytes(bytes / claimed.messages.len().max(1));
            heavy::bear(bytes).await;
            let messages = self.decode(queue, &mut claimed.messages)?;
            if !messages.is_empty() || Instant::now() > give_up {
                return Ok(messages);
            }
        }
        queue.state.note_message_bytes(0);
        Ok(Vec::new())
    }

    /// Returns `None` if nothing came by the deadline.
    pub(super) async fn claim(
        self: &Arc<Self>,
        queue: &Arc<Queue>,
        request: &Receive<'_>,
        attempt_key: Option<Uuid>,
    ) -> Result<Option<Claimed>> {
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        let (deadline, waits) = (request.deadline, request.deadline > Instant::now());
        let feed =
            if queue.kind == Kind::GROUP { Some(self.feed_of(queue, request.tags).await?) } else { None };
        let give_up = deadline.max(Instant::now() + PATIENCE);
        // Long enough to see a probe, which makes up for any announcement that was lost.
        let mut may_skip_scan = deadline > Instant::now() + POLL_EVERY;
        loop {
            let (reply, answer) = oneshot::channel();
            let ticket = TICKETS.fetch_add(1, Relaxed);
            let mut waiting = Waiting { queue, ticket, answer };
            let (wanted, hide_for) = (request.max_messages, nanos(request.hide_for));
            let claim = Claim {
                ticket,
                queue: queue.clone(),
                wanted,
                hide_for,
                attempt_key,
                feed: feed.clone(),
                deadline,
                reply,
            };
            let unparked = if std::mem::take(&mut may_skip_scan) {
                queue.state.park_if_drained(claim, self)
            } else {
                Some(claim)
            };
            if let Some(claim) = unparked {
                self.prober.refresh(queue).await?;
                while !self.has_room_in_flight(queue, request.in_flight_limit).await? {
                    if Instant::now() >= deadline {
                        return if waits {
                            Ok(None)
                        } else {
                            Err(Error::InFlightLimit(request.in_flight_limit))
                        };
                    }
                    sleep_until(deadline.min(Instant::now() + FULL_QUEUE_POLL)).await;
                }
                self.backlog.submit(Operation::Claim(claim), Vec::new);
            }

            let in_time = if waits { timeout_at(deadline, &mut waiting.answer).await.ok() } else { None };
            let answer = match in_time {
                Some(answer) => answer,
                None if queue.state.withdraw(ticket).is_some() => return Ok(None),
                // A batch has the claim, and will not park it past its deadline.
                None => (&mut waiting.answer).await,
            };
            match answer.unwrap_or_else(|_| Err(Error::Unavailable("the gateway is stopping".into())))? {
                ClaimReply::Messages(claimed) => return Ok(Some(claimed)),
                ClaimReply::Empty => return Ok(None),
                ClaimReply::Unfinished if Instant::now() > give_up => return Ok(None),
                ClaimReply::Recount | ClaimReply::Unfinished => {}
            }
        }
    }

    /// If the dead-letter queue is missing or of the other kind, its messages are delivered as usual.
    async fn move_dead_letters(&self, claimed: &mut Claimed) -> Result<()> {
        let queue = claimed.queue.clone();
        let Some(rule) = &queue.settings.dead_letter else { return Ok(()) };
        let is_past_limit = |message: &Leased| i64::from(message.receive_count) > rule.max_receives.into();
        if !claimed.messages.iter().any(is_past_limit) {
            return Ok(());
        }
        // Or it would go round and round, and never be delivered.
        let stays = claimed.messages.iter().any(|message| message.origin.is_some())
            && self.dead_letters_return_to(&queue).await?;
        let is_dead = |message: &Leased| is_past_limit(message) && !(stays && message.origin.is_some());
        // A stale call is most likely the target's doing; if it is the source's, the second try says so.
        for tries_left in (0..3).rev() {
            let target = match self
                .any_version_of(queue.owner, queue.kind.of_dead_letters(), &rule.queue)
                .await
            {
                Ok(target) if target.is_ordered() == queue.is_ordered() && target.id != queue.id => target,
                Ok(_) | Err(Error::Missing(_)) => break,
                Err(error) => return Err(error),
            };
            let (store_id, ordered) = (target.store_id, target.is_ordered());
            let row = || MoveRow { store_id, ordered, origin: Some(queue.name.clone()), new_id: None };
            match claimed.move_to(target, is_dead, row).await {
                Err(Error::Stale) if tries_left > 0 => {}
                moved => return moved.map(drop),
            }
        }
        Ok(())
    }

    /// A chain that is too long to follow counts as a circle.
    async fn dead_letters_return_to(&self, start: &Arc<Queue>) -> Result<bool> {
        let mut queue = start.clone();
        for _ in 0..LONGEST_DEAD_LETTER_CHAIN {
            let Some(rule) = &queue.settings.dead_letter else { return Ok(false) };
            queue = match self.any_version_of(start.owner, start.kind.of_dead_letters(), &rule.queue).await {
                Ok(next) if next.id == start.id => break,
                Err(Error::Missing(_)) => return Ok(false),
                next => next?,
            };
        }
        Ok(true)
    }

    async fn fetch_large_payloads(&self, queue: &Queue, messages: &mut [Leased]) -> Result<()> {
        let ids: Vec<_> =
            messages.iter().filter(|message| message.payload.is_none()).map(|message| message.id).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let mut payloads = Box::pin(self.payloads(queue, &ids)).await?;
        for message in messages.iter_mut().filter(|message| message.payload.is_none()) {
            message.payload = payloads.remove(&message.id);
        }
        Ok(())
    }

    /// Of messages that have a lease.
    pub(super) async fn payloads(&self, queue: &Queue, ids: &[Uuid]) -> Result<HashMap<Uuid, Vec<u8>>> {
        let statement = sql!("select * from routines.inspect_payloads($1, $2)");
        let rows = self.database()?.query(statement, &[&queue.store_id, &ids]).await?;
        Ok(rows.iter().filter_map(|row| Some((row.get(0), row.get::<_, Option<_>>(1)?))).collect())
    }

    /// Empties `leased` unless it fails. A message with no payload was deleted meanwhile. One that is
    /// corrupt stays hidden and counts as received, so it blocks nothing and ends as a dead letter.
    pub(super) fn decode(&self, queue: &Queue, leased: &mut Vec<Leased>) -> Result<Vec<Message>> {
        let retention = Duration::from_secs(queue.settings.retention_seconds.into());
        let mut messages = Vec::with_capacity(leased.len());
        for row in leased.iter_mut() {
            let Some(payload) = &mut row.payload else { continue };
            let content = match Content::decode(&self.keyring, queue.owner.account, payload) {
                Ok(content) => content,
                Err(Unreadable::UnknownKey) => {
                    return Err(Error::Unavailable("a message's data key has not been read yet".into()));
                }
                Err(Unreadable::Corrupt) => {
                    tracing::error!(region = self.region, queue = queue.id, id = %row.id, "a stored message is corrupt");
                    continue;
                }
            };
            messages.push(Message {
                id: row.id,
                receipt: row.to_lease().to_receipt(self.signer(queue)),
                content,
                priority: row.band.priority(),
                sequence: row.sequence,
                receive_count: row.receive_count as u32,
                sent_at: row.sent_at,
                first_received_at: row.first_received_at,
                visible_at: row.visible_at,
                expires_at: Some(row.expires_at.unwrap_or(row.retained_from + retention))
                    .filter(|at| at.since(row.sent_at) < LONGEST_LIFE),
                origin: row.origin.take(),
            });
        }
        leased.clear();
        Ok(messages)
    }

    async fn repeat_attempt(
        &self,
        queue: &Queue,
        key: Uuid,
        hide_for: Duration,
    ) -> Result<Option<Vec<Message>>> {
        let statement =
            sql!("select routines.claim_repeat($1, $2, $3, $4) from queue where id = $5 and version = $6");
        let cutoff = queue.cutoff(self.clock.now());
        let params: crate::database::Params =
            &[&queue.store_id, &key, &cutoff, &nanos(hide_for), &queue.id, &queue.version];
        let rows = self.database()?.query(statement, params).await?;
        let Some(row) = rows.first() else {
            self.forget(queue);
            return Err(Error::Stale);
        };
        let Some(mut leased) = row.get::<_, Option<Vec<Leased>>>(0) else { return Ok(None) };
        leased.sort_unstable_by_key(|message| message.slot);
        // The messages may now fall due sooner than they would have.
        leased.first().inspect(|first| self.announce(queue.store_id, first.band, first.visible_at, 0));
        self.decode(queue, &mut leased).map(Some)
    }
}
