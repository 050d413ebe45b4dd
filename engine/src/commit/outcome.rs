//! After a commit: answers each caller, and tells cursors, totals and waiters what changed. This is the
//! lane's job because a caller may have gone.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use uuid::Uuid;

use super::batch::{Batch, Output, QueueClaim};
use super::rows::{Fed, KeyHolder, Leased, Verdict};
use super::{ClaimReply, Write, Written};
use crate::queue::{Band, Claimed, ScanResult};
use crate::{Cell, Time};

/// PostgreSQL keeps a large payload as rows of about this size.
const CHUNK_BYTES: usize = 2000;

impl Batch {
    pub fn distribute(self, mut output: Output, cell: &Arc<Cell>) {
        cell.clock.observe(output.claimed_at);
        cell.dead_messages.fetch_add(output.messages.len() + output.verdicts.len(), Relaxed);
        cell.dead_groups.fetch_add(output.wakes.len(), Relaxed);
        let mut news =
            News { cell, claimed_at: output.claimed_at, drained: HashSet::new(), appended: HashMap::new() };

        for message in output.messages.iter_mut().filter(|message| message.lacks_content()) {
            message.payload = output.separate_payloads.remove(&message.slot);
        }
        output.messages.sort_unstable_by_key(|message| message.slot);
        let mut messages = output.messages.into_iter().peekable();
        let mut last_slot = 0;
        for claim in self.claims {
            last_slot += claim.scan.slots as i32;
            let found =
                std::iter::from_fn(|| messages.next_if(|message| message.slot <= last_slot)).collect();
            let hold = output.holds.iter().find(|hold| hold.store_id == claim.queue.store_id);
            let fed = output.fed.iter().find(|fed| fed.store_id == claim.queue.store_id);
            news.deal(claim, found, hold.map(|hold| hold.until), fed.map(|fed| (fed, output.written_at)));
        }

        let holders = output.holders.into_iter().map(|holder| (holder.key, holder)).collect();
        let mut verdicts = output.verdicts.into_iter().map(Verdict::from);
        for write in self.writes {
            let verdicts = verdicts.by_ref().take(write.settles.len()).collect();
            news.conclude(write, output.written_at, &holders, verdicts);
        }
        news.appended.iter().for_each(|(store_id, entries)| cell.announce_entries(*store_id, *entries));
        for wake in output.wakes {
            news.announce(wake.store_id, wake.band, wake.at, 1);
        }
    }
}

struct News<'a> {
    cell: &'a Arc<Cell>,
    claimed_at: Time,
    /// Stores in which this batch's claims took everything that was ready.
    drained: HashSet<i64>,
    /// How many entries each log has gained.
    appended: HashMap<i64, u32>,
}

impl News<'_> {
    fn announce(&self, store_id: i64, band: Band, at: Time, count: u32) {
        if at >= self.claimed_at || !self.drained.contains(&store_id) {
            self.cell.announce(store_id, band, at, if at <= self.claimed_at { count } else { 0 });
        }
    }

    /// The database announces grouped messages itself, since only it knows whether their group is free.
    fn announce_messages(&self, store_id: i64, messages: impl Iterator<Item = (Band, Time)>) {
        let mut messages = messages.filter(|(band, _)| !band.is_grouped()).peekable();
        while let Some(first) = messages.next() {
            let alike = std::iter::from_fn(|| messages.next_if_eq(&first)).count();
            self.announce(store_id, first.0, first.1, 1 + alike as u32);
        }
    }

    fn deal(
        &mut self,
        QueueClaim { queue, claims, scan }: QueueClaim,
        found: Vec<Leased>,
        held_until: Option<Time>,
        fed: Option<(&Fed, Time)>,
    ) {
        let filled = found.len() == scan.slots;
        let stopped_at = found.last().filter(|_| filled).map(|last| (last.band, last.ready_at));
        let result = ScanResult {
            now: self.claimed_at,
            claimed: found.len(),
            stopped_at,
            held_until,
            unfinished: fed.is_some_and(|(fed, _)| fed.more),
        };
        let band = scan.bands[0];
        let leases: Vec<_> = found.iter().map(|message| (message.band, message.visible_at)).collect();

        let mut found = found.into_iter();
        let (mut served, mut unserved) = (Vec::with_capacity(claims.len()), Vec::new());
        for (claim, slots) in claims {
            match found.len() {
                0 => unserved.push(claim),
                _ => served.push((
                    claim.reply,
                    Claimed::new(self.cell, claim.queue, found.by_ref().take(slots).collect()),
                )),
            }
        }
        scan.finish(result, unserved, self.cell);
        if !filled && held_until.is_none() {
            self.drained.insert(queue.store_id);
        }
        self.announce_messages(queue.store_id, leases.iter().copied());
        if let Some((Fed { pointers, .. }, at)) = fed {
            queue.state.record((*pointers).into(), i64::from(*pointers) * Leased::POINTER_BYTES as i64, 0);
            // The claims may have taken older messages in their place, so one may be left in any case.
            let left = (*pointers as usize).saturating_sub(leases.len()).max(usize::from(*pointers > 0));
            self.announce_messages(queue.store_id, std::iter::repeat_n((band, at), left));
        }
        for (reply, claimed) in served {
            // If the caller has gone, dropping the messages releases them.
            _ = reply.send(Ok(ClaimReply::Messages(claimed)));
        }
    }

    fn conclude(
        &mut self,
        write: Write,
        at: Time,
        holders: &HashMap<Uuid, KeyHolder>,
        verdicts: Vec<Verdict>,
    ) {
        let Write { queue, destination, sends, settles, append, also, reply } = write;
        also.into_iter().for_each(|part| self.conclude(part, at, holders, Vec::new()));
        let after = |nanos: i64| at + Duration::from_nanos(nanos as u64);

        let holders: Vec<_> =
            sends.iter().map(|(send, _)| holders.get(&send.deduplication_key?).copied()).collect();
        let stored = sends
            .iter()
            .zip(&holders)
            .filter(|((send, _), holder)| holder.is_none_or(|h| h.message_id == send.id));
        if !sends.is_empty() {
            let bytes = stored.clone().map(|((_, payload), _)| payload.0.len() as i64).sum();
            queue.state.record(stored.clone().count() as i64, bytes, 0);
            self.announce_messages(
                queue.store_id,
                stored.map(|((send, _), _)| (send.band, after(send.delay))),
            );
        }

        if let Some(append) = append.filter(|_| verdicts.iter().all(|verdict| verdict.into_result().is_ok()))
        {
            // One that awaited a decision was counted when it was sent.
            queue.state.record_passing(usize::from(settles.is_empty()));
            if append.due_at.is_none() {
                *self.appended.entry(queue.store_id).or_default() += 1;
            }
        }

        for (settle, verdict) in settles.iter().zip(&verdicts) {
            let Verdict::Done { stored_bytes } = *verdict else { continue };
            let band = settle.lease.band;
            if let Some(change) = &settle.change {
                let growth =
                    change.payload.as_ref().map_or(0, |payload| payload.0.len() as i64 - stored_bytes);
                queue.state.record(0, growth, i64::from(change.hide_for == 0));
                // The database draws the backoff. A probe at its earliest end finds the real one.
                let soonest = change.hide_for + change.backoff.map_or(0, |backoff| backoff.first / 2);
                self.announce_messages(queue.store_id, [(band, after(soonest))].into_iter());
                continue;
            }
            queue.state.record(-1, -stored_bytes, 1);
            if let Some(destination) = &destination {
                destination.state.record(1, stored_bytes, 0);
                self.announce_messages(destination.store_id, [(band, at)].into_iter());
            } else {
                self.cell.dead_messages.fetch_add(stored_bytes as usize / CHUNK_BYTES, Relaxed);
            }
        }
        _ = reply.map(|reply| reply.send(Ok(Written { at, holders, verdicts })));
    }
}
