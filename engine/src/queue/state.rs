//! What one gateway remembers about one store: scan cursors, waiting claims and unflushed totals.
//!
//! All of it is a hint. Losing it costs time and never a message.
//!
//! Dead index entries pile up at the head of a queue, and stay while any old snapshot is open. So each
//! band has a cursor, the time below which the last scan found nothing, and claims start there.
//! Announcements lower it, and probes, which scan from the very start, correct it.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::{Band, Queue};
use crate::commit::{Claim, ClaimReply, Operation};
use crate::upkeep::StoreChange;
use crate::{Cell, Time};

/// Covers the rows of one batch, whose visible times lie just below the batch's own.
const CURSOR_MARGIN: Duration = Duration::from_millis(1);
/// A slow read is repeated only after this many times its own duration.
pub(super) const REST_FACTOR: u32 = 20;
/// While a full scan costs no more than this, and few rows have died since, claims make full scans.
const CHEAP_PROBE: Duration = Duration::from_micros(500);
const FEW_CLAIMS: i64 = 500;

#[derive(Default)]
pub(crate) struct QueueState {
    inner: Mutex<Inner>,
    /// For a stream, the groups that this gateway has received from, by their stores.
    followers: Mutex<HashMap<i64, Weak<QueueState>>>,
    /// The size of the messages that were lately received. It rises at once, and falls by halves.
    message_bytes: AtomicUsize,
    /// Tells the watcher that `due` has moved closer.
    pub(super) due_changed: Notify,
    /// When the messages in flight were last counted and found to be at the limit, for how long to believe it.
    pub(super) full_until: tokio::sync::Mutex<Option<Instant>>,
}

#[derive(Default)]
pub(super) struct Inner {
    cursors: [Time; Band::COUNT],
    scans: Vec<OpenScan>,
    scans_begun: u64,
    parked: BTreeMap<u64, Claim>,
    pub watched: bool,
    /// The last claim took all that was ready, and nothing has been announced since.
    drained: bool,
    /// When the watcher should next look for messages.
    pub due: Time,
    /// No claim can succeed before then, because the queue is paused or its rate is limited.
    pub held_until: Time,
    pub last_probe: Option<LastProbe>,
    claimed: i64,
    reserved: i64,
    allowance: Allowance,
    unflushed: Unflushed,
}

#[derive(Clone, Copy)]
pub(super) struct LastProbe {
    pub at: Instant,
    pub took: Duration,
    claimed: i64,
}

/// How far `claimed` may rise before the messages in flight are counted again.
#[derive(Clone, Copy, Default)]
struct Allowance {
    limit: u64,
    ceiling: i64,
}

impl Allowance {
    /// Other gateways claim too, so none takes more than a part of the limit between counts.
    fn step(self) -> i64 {
        (self.limit as i64 / 10).max(10)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Unflushed {
    pub messages: i64,
    pub bytes: i64,
    in_flight: i64,
    pub added: i64,
    pub received: i64,
    pub removed: i64,
}

/// What was announced while a scan ran, and so may have been missed by it.
struct OpenScan {
    number: u64,
    earliest: Time,
    earliest_future: Time,
    any_ready: bool,
}

impl QueueState {
    pub(super) fn lock(&self) -> parking_lot::MutexGuard<'_, Inner> {
        self.inner.lock()
    }

    /// `ready` messages are visible from `at`; none means that `at` is still to come. Returns the claims to wake.
    pub(super) fn hear(&self, band: Band, at: Time, ready: u32) -> Vec<Claim> {
        let mut inner = self.lock();
        let cursor = &mut inner.cursors[band.index()];
        *cursor = (*cursor).min(at - CURSOR_MARGIN);
        for scan in &mut inner.scans {
            scan.earliest = scan.earliest.min(at);
            match ready {
                0 => scan.earliest_future = scan.earliest_future.min(at),
                _ => scan.any_ready = true,
            }
        }
        inner.drained &= ready == 0;
        if ready == 0 && at < inner.due {
            inner.due = at;
            self.due_changed.notify_one();
        }
        inner.unpark(ready as usize)
    }

    pub fn message_bytes(&self) -> usize {
        self.message_bytes.load(Relaxed)
    }

    pub(super) fn note_message_bytes(&self, each: usize) {
        self.message_bytes.store(each.max(self.message_bytes() / 2), Relaxed);
    }

    pub fn unpark(&self, messages: usize) -> Vec<Claim> {
        self.lock().unpark(messages)
    }

    pub(crate) fn add_follower(&self, store_id: i64, group: &Arc<Self>) {
        let known = self.followers.lock().insert(store_id, Arc::downgrade(group));
        if known.is_none() {
            // It has heard nothing of this stream so far.
            group.lock().drained = false;
        }
    }

    /// A stream has gained entries. Returns the claims to wake, of all its groups.
    pub(super) fn hear_entries(&self, entries: u32) -> Vec<Claim> {
        let mut woken = Vec::new();
        self.followers.lock().retain(|_, group| {
            group.upgrade().map(|group| woken.extend(group.interrupt(entries as usize))).is_some()
        });
        woken
    }

    /// Returns waiting claims for this many messages, and keeps those that are in a batch from parking.
    pub(super) fn interrupt(&self, messages: usize) -> Vec<Claim> {
        let mut inner = self.lock();
        inner.scans.iter_mut().for_each(|scan| scan.any_ready = true);
        (inner.held_until, inner.drained) = (Time::default(), false);
        inner.unpark(messages)
    }

    /// Parks a claim without a scan if the queue is known to be empty, so that idle long polls cost the
    /// database only their probes. Otherwise it gives the claim back.
    pub(super) fn park_if_drained(self: &Arc<Self>, claim: Claim, cell: &Arc<Cell>) -> Option<Claim> {
        let mut inner = self.lock();
        if !inner.drained {
            return Some(claim);
        }
        inner.parked.insert(claim.ticket, claim);
        inner.keep_watched(self, cell);
        None
    }

    /// Takes a claim back, unless a batch has it.
    pub(super) fn withdraw(&self, ticket: u64) -> Option<Claim> {
        self.lock().parked.remove(&ticket)
    }

    /// Notes a committed change. `landed` messages are no longer in flight.
    pub fn record(&self, messages: i64, bytes: i64, landed: i64) {
        let inner = &mut *self.lock();
        inner.unflushed.messages += messages;
        inner.unflushed.bytes += bytes;
        inner.unflushed.added += messages.max(0);
        inner.unflushed.removed -= messages.min(0);
        inner.unflushed.in_flight -= landed;
        inner.allowance.ceiling =
            (inner.allowance.ceiling + landed).min(inner.claimed + inner.allowance.step());
    }

    /// Notes messages that passed through without being kept in the store.
    pub fn record_passing(&self, messages: usize) {
        self.lock().unflushed.added += messages as i64;
    }

    pub(super) fn restore_unflushed(&self, change: &StoreChange) {
        let unflushed = &mut self.lock().unflushed;
        unflushed.messages += change.messages;
        unflushed.bytes += change.bytes;
        unflushed.added += change.added;
        unflushed.received += change.received;
        unflushed.removed += change.removed;
    }

    pub(super) fn unflushed(&self) -> Unflushed {
        self.lock().unflushed
    }

    pub(super) fn take_unflushed(&self) -> Option<Unflushed> {
        Some(std::mem::take(&mut self.lock().unflushed)).filter(|change| *change != Unflushed::default())
    }

    /// `None` if claims may go on under this limit; otherwise the mark to pass to [`Self::allow`].
    pub(super) fn needs_count(&self, limit: u64) -> Option<i64> {
        let inner = self.lock();
        (inner.allowance.limit != limit || inner.room() == 0).then_some(inner.claimed)
    }

    pub(super) fn allow(&self, mark: i64, limit: u64, in_flight: u64) {
        let allowance = &mut self.lock().allowance;
        allowance.limit = limit;
        allowance.ceiling = mark + allowance.step().min(limit as i64 - in_flight as i64);
    }
}

impl Inner {
    fn keep_watched(&mut self, state: &Arc<QueueState>, cell: &Arc<Cell>) {
        if !self.parked.is_empty() && !std::mem::replace(&mut self.watched, true) {
            cell.spawn(super::probe::watch(cell.clone(), state.clone()));
        }
    }

    fn room(&self) -> usize {
        (self.allowance.ceiling - self.claimed - self.reserved).max(0) as usize
    }

    /// The oldest waiting claims, enough to take this many messages.
    fn unpark(&mut self, mut messages: usize) -> Vec<Claim> {
        let mut woken = Vec::new();
        while messages > 0
            && let Some((_, claim)) = self.parked.pop_first()
        {
            messages = messages.saturating_sub(claim.wanted);
            woken.push(claim);
        }
        woken
    }

    pub fn waited_on(&self) -> Option<Arc<Queue>> {
        self.parked.values().next_back().map(|claim| claim.queue.clone())
    }

    fn close_scan(&mut self, number: u64) -> Option<OpenScan> {
        let index = self.scans.iter().position(|scan| scan.number == number)?;
        Some(self.scans.swap_remove(index))
    }
}

/// A claim or probe under way. It is registered before it runs, so no announcement is missed.
pub(crate) struct Scan {
    state: Arc<QueueState>,
    number: u64,
    pub bands: Vec<Band>,
    pub cursors: Vec<Time>,
    /// As many as were wanted, unless the queue is near its limit of messages in flight.
    pub slots: usize,
}

pub(crate) struct ScanResult {
    pub now: Time,
    pub claimed: usize,
    /// Where the last slot was filled, if all were.
    pub stopped_at: Option<(Band, Time)>,
    /// Set if a control on delivery cut the claim short.
    pub held_until: Option<Time>,
    /// A stream's log has more for the group to read.
    pub unfinished: bool,
}

impl Scan {
    pub fn begin(queue: &Queue, wanted: usize) -> Self {
        let mut inner = queue.state.lock();
        inner.scans_begun += 1;
        let number = inner.scans_begun;
        inner.scans.push(OpenScan {
            number,
            earliest: Time::NEVER,
            earliest_future: Time::NEVER,
            any_ready: false,
        });
        let slots = wanted.min(inner.room());
        inner.reserved += slots as i64;

        // Within a priority, grouped and ungrouped messages take turns to go first.
        let mut bands = queue.bands.clone();
        let flip = usize::from(bands.len() > 1 && rand::random());
        bands.sort_by_key(|band| band.index() ^ flip);
        let quiet =
            inner.last_probe.is_some_and(|p| p.took < CHEAP_PROBE && inner.claimed - p.claimed < FEW_CLAIMS);
        let cursors =
            bands.iter().map(|band| if quiet { Time(0) } else { inner.cursors[band.index()] }).collect();
        Self { state: queue.state.clone(), number, bands, cursors, slots }
    }

    /// Moves the cursors, and parks, repeats or answers the claims that got nothing.
    pub fn finish(self, result: ScanResult, unserved: Vec<Claim>, cell: &Arc<Cell>) {
        let mut inner = self.state.lock();
        let Some(heard) = inner.close_scan(self.number) else { return };
        inner.claimed += result.claimed as i64;
        inner.unflushed.in_flight += result.claimed as i64;
        inner.unflushed.received += result.claimed as i64;
        inner.held_until = result.held_until.unwrap_or_default();
        if let Some(until) = result.held_until {
            inner.due = until;
            self.state.due_changed.notify_one();
        }
        let drained_to = result.now.min(heard.earliest) - CURSOR_MARGIN;
        for band in self.bands.iter().filter(|_| result.held_until.is_none()) {
            let stopped_here = result.stopped_at.filter(|(last, _)| last == band);
            inner.cursors[band.index()] = stopped_here.map_or(drained_to, |(_, at)| at.min(drained_to));
            if stopped_here.is_some() {
                break;
            }
        }

        // A full claim may have left messages behind, so the next in line has a look.
        let mut again = inner.unpark(if result.stopped_at.is_some() {
            result.claimed
        } else {
            usize::from(result.unfinished)
        });
        let now = Instant::now();
        for claim in unserved {
            if result.unfinished {
                _ = claim.reply.send(Ok(ClaimReply::Unfinished));
            } else if claim.deadline <= now || claim.reply.is_closed() {
                _ = claim.reply.send(Ok(ClaimReply::Empty));
            } else if heard.any_ready {
                again.push(claim);
            } else {
                inner.parked.insert(claim.ticket, claim);
            }
        }
        inner.drained = result.stopped_at.is_none()
            && result.held_until.is_none()
            && !result.unfinished
            && !heard.any_ready;
        inner.keep_watched(&self.state, cell);
        drop(inner);
        cell.backlog.resubmit(again.into_iter().map(Operation::Claim));
    }

    /// Takes each band's head as a probe found it. The watcher looks again by `next_poll` at the latest.
    pub(super) fn finish_probe(
        self,
        now: Time,
        heads: &[Option<Time>],
        took: Duration,
        next_poll: Time,
        cell: &Cell,
    ) {
        let mut inner = self.state.lock();
        let Some(heard) = inner.close_scan(self.number) else { return };
        for (band, head) in self.bands.iter().zip(heads) {
            inner.cursors[band.index()] = head.unwrap_or(now).min(now).min(heard.earliest) - CURSOR_MARGIN;
        }
        inner.last_probe = Some(LastProbe { at: Instant::now(), took, claimed: inner.claimed });
        inner.due = heads.iter().flatten().copied().fold(heard.earliest_future.min(next_poll), Time::min);
        drop(inner);
        self.state.due_changed.notify_one();
        for (band, head) in self.bands.iter().zip(heads) {
            if let Some(head) = head.filter(|head| *head <= now) {
                cell.hear(&self.state, *band, head, 1);
            }
        }
    }
}

impl Drop for Scan {
    fn drop(&mut self) {
        let mut inner = self.state.lock();
        inner.close_scan(self.number);
        inner.reserved -= self.slots as i64;
    }
}
