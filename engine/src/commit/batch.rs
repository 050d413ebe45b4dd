//! Lays a batch's operations out as the arguments of `sql/batch.sql`, and runs it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use postgres_types::FromSqlOwned;
use tokio_postgres::Row;

use super::backlog::Lane;
use super::logs::Logs;
use super::rows::*;
use super::{Claim, ClaimReply, Operation, Write};
use crate::database::Session;
use crate::database::schema::sql;
use crate::queue::{Honour, Queue, Scan};
use crate::{Cell, Error, Result, Time};

/// Larger payloads are left for their receivers to fetch, so that they do not hold up small ones.
pub(super) const SMALL_BYTES: usize = 8 << 10;
/// A batch in a bulk lane returns up to this much in all, and for one message. Beyond that, another call costs
/// little beside the payload, and leaves the lane free.
const BULK_REPLY_BYTES: usize = 8 << 20;
pub(super) const LARGEST_IN_A_BATCH: usize = 128 << 10;

pub(super) struct Batch {
    pub writes: Vec<Write>,
    pub claims: Vec<QueueClaim>,
    /// The versions that the batch assumes.
    queues: Vec<QueueRef>,
    now: Time,
}

/// All of one queue's claims, merged: `SKIP LOCKED` does not skip a transaction's own locks.
pub(super) struct QueueClaim {
    pub queue: Arc<Queue>,
    /// Each claim, with the number of slots that it was given.
    pub claims: Vec<(Claim, usize)>,
    pub scan: Scan,
}

pub(super) struct Reply {
    result: Row,
    separate_payloads: std::vec::IntoIter<Row>,
}

impl Reply {
    /// If there are any, the batch did nothing.
    pub fn stale_queues(&self) -> Vec<QueueRef> {
        column(&self.result, 0)
    }

    pub fn into_output(self) -> Output {
        let row = &self.result;
        Output {
            written_at: column(row, 1),
            claimed_at: column(row, 2),
            holders: column(row, 3),
            verdicts: column(row, 4),
            messages: column(row, 5),
            wakes: column(row, 6),
            holds: column(row, 7),
            fed: column(row, 8),
            separate_payloads: self.separate_payloads.map(|row| (row.get(9), row.get(10))).collect(),
        }
    }
}

pub(super) struct Output {
    pub written_at: Time,
    pub claimed_at: Time,
    pub holders: Vec<KeyHolder>,
    pub verdicts: Vec<i32>,
    pub messages: Vec<Leased>,
    pub wakes: Vec<Wake>,
    pub holds: Vec<Hold>,
    pub fed: Vec<Fed>,
    /// By slot.
    pub separate_payloads: HashMap<i32, Vec<u8>>,
}

impl Batch {
    /// Returns `None` if nothing is left to do.
    pub fn plan(operations: Vec<Operation>, cell: &Cell) -> Option<Self> {
        let mut queues: Vec<QueueRef> =
            operations.iter().flat_map(Operation::queues).map(QueueRef::from).collect();
        queues.sort_unstable();
        queues.dedup();

        cell.metrics.batch_rows.observe(operations.iter().map(Operation::rows).sum::<usize>() as f64);
        let mut writes = Vec::with_capacity(operations.len());
        let mut by_queue: BTreeMap<(i64, QueueRef), Vec<Claim>> = BTreeMap::new();
        for operation in operations {
            match operation {
                Operation::Write(write) => writes.push(write),
                // The caller may have been woken for a message, so another takes its place.
                Operation::Claim(claim) if claim.reply.is_closed() => {
                    cell.wake(&claim.queue.state, claim.wanted)
                }
                Operation::Claim(claim) => {
                    by_queue.entry((claim.queue.store_id, (&claim.queue).into())).or_default().push(claim)
                }
            }
        }
        let claims: Vec<_> = by_queue.into_values().filter_map(QueueClaim::plan).collect();
        (!writes.is_empty() || !claims.is_empty()).then(|| Self {
            writes,
            claims,
            queues,
            now: cell.clock.now(),
        })
    }

    pub fn into_operations(self) -> Vec<Operation> {
        let claims = self
            .claims
            .into_iter()
            .flat_map(|merged| merged.claims)
            .map(|(claim, _)| Operation::Claim(claim));
        self.writes.into_iter().map(Operation::Write).chain(claims).collect()
    }

    pub async fn execute(&self, session: &Session, lane: Lane) -> Result<Reply> {
        let sends = self.writes.iter().flat_map(Write::parts).flat_map(|write| &write.sends);
        let (sends, payloads): (Vec<_>, Vec<_>) = sends.map(|(send, payload)| (send, payload)).unzip();
        let any_keyed = sends.iter().any(|send| send.deduplication_key.is_some());
        let (slots, logs) = (Slots::lay_out(&self.claims, self.now), Logs::lay_out(&self.writes));
        let separate_bytes = match lane {
            Lane::Bulk => {
                Some((BULK_REPLY_BYTES / slots.hide_for.len().max(1)).clamp(SMALL_BYTES, LARGEST_IN_A_BATCH))
            }
            _ => (!slots.feeds.is_empty()).then_some(SMALL_BYTES),
        };
        let rows = session
            .query(
                sql!("select * from routines.batch_run($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)"),
                &[
                    &self.queues,
                    &unless_empty(&self.groups()),
                    &unless_empty(&sends),
                    &unless_empty(&payloads),
                    &any_keyed,
                    &unless_empty(&self.settles()),
                    &unless_empty(&slots.plain),
                    &unless_empty(&slots.other),
                    &unless_empty(&slots.hide_for),
                    &unless_empty(&slots.backoffs),
                    &unless_empty(&slots.rooms),
                    &unless_empty(&slots.attempts),
                    &unless_empty(&logs.growths),
                    &unless_empty(&logs.appends),
                    &logs.appends.iter().any(|append| append.due_at.is_some()),
                    &logs.appends.iter().any(|append| append.after_settle.is_some()),
                    &unless_empty(&slots.feeds),
                    &(SMALL_BYTES as i32),
                    &separate_bytes.map(|bytes| bytes as i32),
                ],
            )
            .await?;
        let mut rows = rows.into_iter();
        let result = rows.next().ok_or_else(|| Error::OutcomeUnknown("a batch gave no result".into()))?;
        Ok(Reply { result, separate_payloads: rows })
    }

    /// Every group that the writes touch, once.
    fn groups(&self) -> Vec<GroupRef> {
        let mut groups = Vec::new();
        for write in self.writes.iter().flat_map(Write::parts) {
            let sent = write.sends.iter().map(|(send, _)| (send.group_key, send.band));
            let settled = write.settles.iter().map(|settle| (settle.lease.group_key, settle.lease.band));
            for (group_key, band) in sent.chain(settled).filter_map(|(key, band)| Some((key?, band))) {
                for queue in [&write.queue].into_iter().chain(&write.destination) {
                    let (store_id, ordered, cutoff) =
                        (queue.store_id, queue.is_ordered(), queue.cutoff(self.now));
                    groups.push(GroupRef { store_id, group_key, band, ordered, cutoff });
                }
            }
        }
        // A release may carry outdated settings; the earlier cutoff drops no live message.
        groups.sort_unstable();
        groups.dedup_by_key(|group| (group.store_id, group.group_key, group.band));
        groups
    }

    fn settles(&self) -> Vec<SettleRow<'_>> {
        let rows = self.writes.iter().flat_map(|write| {
            write.settles.iter().map(|settle| SettleRow {
                store_id: write.queue.store_id,
                id: settle.lease.id,
                lease: (settle.honour != Honour::Any).then_some(settle.lease.version),
                must_be_hidden: settle.honour == Honour::Held,
                cutoff: write.queue.cutoff(self.now),
                change: settle.change.as_ref(),
                destination: settle.destination.as_ref(),
            })
        });
        rows.collect()
    }
}

/// PostgreSQL reads a null more quickly than an empty array.
fn unless_empty<T>(rows: &[T]) -> Option<&[T]> {
    (!rows.is_empty()).then_some(rows)
}

fn column<T: FromSqlOwned + Default>(row: &Row, index: usize) -> T {
    row.get::<_, Option<T>>(index).unwrap_or_default()
}

impl QueueClaim {
    fn plan(mut claims: Vec<Claim>) -> Option<Self> {
        let (queue, feed) = claims.first().map(|first| (first.queue.clone(), first.feed.clone()))?;
        // One batch reads a group's log through one filter. A claim with another tries again.
        let differs = |claim: &mut Claim| {
            claim.feed.as_ref().zip(feed.as_ref()).is_some_and(|(own, first)| own.tags != first.tags)
        };
        claims.extract_if(.., differs).for_each(|claim| _ = claim.reply.send(Ok(ClaimReply::Recount)));
        let scan = Scan::begin(&queue, claims.iter().map(|claim| claim.wanted).sum());
        let mut slots_left = scan.slots;
        let mut given = Vec::with_capacity(claims.len());
        for claim in claims {
            let slots = claim.wanted.min(slots_left);
            slots_left -= slots;
            match slots {
                0 => _ = claim.reply.send(Ok(ClaimReply::Recount)),
                _ => given.push((claim, slots)),
            }
        }
        (!given.is_empty()).then_some(Self { queue, claims: given, scan })
    }
}

/// Slots are numbered from 1, in the order of the queues and then of their claims.
#[derive(Default)]
struct Slots<'a> {
    /// With neither groups nor a limit on their rate.
    plain: Vec<ClaimRow<'a>>,
    other: Vec<ClaimRow<'a>>,
    hide_for: Vec<i64>,
    /// It ends at the last slot that has one.
    backoffs: Vec<Option<BackoffRow>>,
    rooms: Vec<i32>,
    attempts: Vec<AttemptRow>,
    feeds: Vec<FeedRow<'a>>,
}

impl<'a> Slots<'a> {
    fn lay_out(claims: &'a [QueueClaim], now: Time) -> Self {
        let mut all = Self::default();
        for QueueClaim { queue, claims, scan } in claims {
            let store_id = queue.store_id;
            let row = ClaimRow {
                store_id,
                ordered: queue.is_ordered(),
                cutoff: queue.cutoff(now),
                bands: &scan.bands,
                cursors: &scan.cursors,
                first_slot: all.next_slot(),
                slots: scan.slots as i32,
                rate: if queue.settings.paused {
                    Some(0)
                } else {
                    queue.settings.deliveries_per_second.map(|rate| rate as i32)
                },
            };
            match row.rate.is_some() || scan.bands.iter().any(|band| band.is_grouped()) {
                true => all.other.push(row),
                false => all.plain.push(row),
            }
            all.feeds.extend(claims[0].0.feed.as_ref().map(|feed| FeedRow {
                store_id,
                stream_id: feed.stream.store_id,
                band: scan.bands[0],
                cursor: scan.cursors[0],
                cutoff: queue.cutoff(now).max(feed.stream.cutoff(now)),
                tags: &feed.tags,
                slots: scan.slots as i32,
            }));
            if let backoff @ Some(_) = BackoffRow::of(queue) {
                all.backoffs.resize(all.hide_for.len(), None);
                all.backoffs.extend(std::iter::repeat_n(backoff, scan.slots));
            }
            for (claim, slots) in claims {
                let first_slot = all.next_slot();
                all.hide_for.extend(std::iter::repeat_n(claim.hide_for, *slots));
                all.rooms.extend((1..=*slots as i32).rev());
                let last_slot = all.next_slot() - 1;
                all.attempts.extend(claim.attempt_key.map(|key| AttemptRow {
                    store_id,
                    key,
                    first_slot,
                    last_slot,
                }));
            }
        }
        all
    }

    fn next_slot(&self) -> i32 {
        self.hide_for.len() as i32 + 1
    }
}
