//! Operations that wait for a lane: bounded, and taken from each account in turn.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::{Claim, Operation};
use crate::{AccountId, Error};

const BATCH: Size = Size { rows: 1024, bytes: 2 << 20 };
const ACCOUNT_LIMIT: Size = Size { rows: 20_000, bytes: 64 << 20 };
const LINE_LIMIT: Size = Size { rows: 80_000, bytes: 192 << 20 };
/// An account whose oldest operation has waited this long is refused until it has caught up.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// And after this long, if a whole batch of its operations is waiting.
const LONGEST_WAIT_IN_A_CROWD: Duration = Duration::from_millis(500);
/// Operations above this size have lanes of their own.
const BULK_BYTES: usize = 32 << 10;
/// With this many rows waiting, a batch is sent behind the running one, and the database need not wait for it.
const FOLLOWER_ROWS: usize = 32;
/// Beyond this, a batch takes half of what waits. One that took all would leave the gateway and the database
/// to work in turns.
const EVEN_BATCH: Size = Size { rows: 200, bytes: 512 << 10 };
const RELIEF_AFTER: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lane {
    /// There are two, on one connection.
    Main,
    /// Takes the main lane's work while that is held up, as by a lock or a slow scan.
    Relief,
    Bulk,
}

#[derive(Clone, Copy, Default)]
struct Size {
    rows: usize,
    bytes: usize,
}

impl Size {
    fn add(&mut self, other: Size) {
        *self = Size { rows: self.rows + other.rows, bytes: self.bytes + other.bytes };
    }

    fn remove(&mut self, other: Size) {
        *self = Size { rows: self.rows - other.rows, bytes: self.bytes - other.bytes };
    }

    fn reaches(self, limit: Size) -> bool {
        self.rows >= limit.rows || self.bytes >= limit.bytes
    }
}

#[derive(Default)]
struct AccountLine {
    operations: VecDeque<(Operation, Size, Instant)>,
    size: Size,
}

#[derive(Default)]
struct Line {
    accounts: HashMap<AccountId, AccountLine>,
    turns: VecDeque<AccountId>,
    size: Size,
    batches: u64,
    main_lanes_busy: usize,
    allows_follower: bool,
}

impl Line {
    fn is_due(&self) -> bool {
        let may_follow = self.allows_follower && self.size.rows >= FOLLOWER_ROWS;
        !self.turns.is_empty() && (self.main_lanes_busy == 0 || may_follow)
    }

    fn has_room_for(&self, account: AccountId, now: Instant) -> bool {
        let crowded = |line: &AccountLine| {
            let patience = if line.size.rows >= BATCH.rows { LONGEST_WAIT_IN_A_CROWD } else { LONGEST_WAIT };
            line.size.reaches(ACCOUNT_LIMIT)
                || line.operations.front().is_some_and(|(.., at)| now - *at > patience)
        };
        !self.size.reaches(LINE_LIMIT) && !self.accounts.get(&account).is_some_and(crowded)
    }

    fn push(&mut self, operation: Operation, size: Size, now: Instant) {
        let account = operation.queue().owner.account;
        let line = self.accounts.entry(account).or_insert_with(|| {
            self.turns.push_back(account);
            AccountLine::default()
        });
        line.operations.push_back((operation, size, now));
        line.size.add(size);
        self.size.add(size);
    }

    fn take_batch(&mut self) -> Vec<Operation> {
        let (mut batch, mut work) = (Vec::new(), Size::default());
        let half = self.size.rows / 2;
        while !(work.reaches(BATCH) || (work.reaches(EVEN_BATCH) && work.rows >= half))
            && let Some(account) = self.turns.pop_front()
            && let Some(line) = self.accounts.get_mut(&account)
            && let Some((operation, size, _)) = line.operations.pop_front()
        {
            line.size.remove(size);
            self.size.remove(size);
            work.add(Size { bytes: operation.traffic(), ..size });
            batch.push(operation);
            match line.operations.is_empty() {
                true => _ = self.accounts.remove(&account),
                false => self.turns.push_back(account),
            }
        }
        self.batches += 1;
        batch
    }
}

#[derive(Default)]
struct SharedLine {
    line: Mutex<Line>,
    filled: Notify,
}

#[derive(Default)]
pub(crate) struct Backlog {
    small: SharedLine,
    bulk: SharedLine,
    /// Tells the relief lane that there is work to keep an eye on.
    in_use: Notify,
    running: Arc<()>,
}

/// Held while a batch, or any part of it, is running.
pub(super) struct Taken {
    pub lane: Lane,
    _counted: Arc<()>,
}

impl Backlog {
    /// Queues a caller's operation, or fails it at once if too many are waiting. `woken` claims join the
    /// same batch where they can, so that one commit takes a message from its sender to a receiver.
    pub fn submit(&self, operation: Operation, woken: impl FnOnce() -> Vec<Claim>) {
        let (size, now) = (Size { rows: operation.rows(), bytes: operation.bytes() }, Instant::now());
        let account = operation.queue().owner.account;
        // Senders that fill the bulk line must not shut out the consumers who would drain their queue.
        let is_bulk = size.bytes > BULK_BYTES
            || (operation.traffic() > BULK_BYTES && self.bulk.line.lock().has_room_for(account, now));
        let shared = if is_bulk { &self.bulk } else { &self.small };
        let mut line = shared.line.lock();
        if !line.has_room_for(account, now) {
            drop(line);
            return operation.fail(Error::Overloaded);
        }
        line.push(operation, size, now);
        self.push_all(shared, line, woken().into_iter().map(Operation::Claim));
    }

    /// Queues operations that were accepted earlier, whatever the limits.
    pub fn resubmit(&self, operations: impl IntoIterator<Item = Operation, IntoIter: ExactSizeIterator>) {
        let operations = operations.into_iter();
        if operations.len() > 0 {
            self.push_all(&self.small, self.small.line.lock(), operations);
        }
    }

    fn push_all(
        &self,
        shared: &SharedLine,
        mut line: parking_lot::MutexGuard<Line>,
        more: impl Iterator<Item = Operation>,
    ) {
        for operation in more {
            let size = Size { rows: operation.rows(), bytes: 0 };
            line.push(operation, size, Instant::now());
        }
        let is_due = line.is_due();
        drop(line);
        if is_due {
            shared.filled.notify_one();
        }
        self.in_use.notify_one();
    }

    pub(super) async fn take(&self, lane: Lane) -> (Vec<Operation>, Taken) {
        let shared = if lane == Lane::Bulk { &self.bulk } else { &self.small };
        loop {
            if lane == Lane::Relief {
                self.main_lane_held_up().await;
            }
            {
                let mut line = shared.line.lock();
                if line.is_due() || (lane == Lane::Relief && !line.turns.is_empty()) {
                    let batch = line.take_batch();
                    line.main_lanes_busy += usize::from(lane == Lane::Main);
                    if line.is_due() {
                        shared.filled.notify_one();
                    }
                    return (batch, Taken { lane, _counted: self.running.clone() });
                }
            }
            if lane != Lane::Relief {
                shared.filled.notified().await;
            }
        }
    }

    /// Where a follower would need a connection of its own, it is quicker to wait.
    pub(super) fn allow_follower(&self, allowed: bool) {
        self.small.line.lock().allows_follower = allowed;
    }

    /// The lane goes on to take what is due.
    pub(super) fn finished(&self, lane: Lane) {
        if lane == Lane::Main {
            self.small.line.lock().main_lanes_busy -= 1;
        }
    }

    async fn main_lane_held_up(&self) {
        loop {
            self.in_use.notified().await;
            let before = self.small.line.lock().batches;
            sleep(RELIEF_AFTER).await;
            let line = self.small.line.lock();
            if !line.turns.is_empty() {
                self.in_use.notify_one();
                if line.batches == before {
                    return;
                }
            }
        }
    }

    pub fn batches_taken(&self) -> u64 {
        [&self.small, &self.bulk].iter().map(|shared| shared.line.lock().batches).sum()
    }

    /// Waits until nothing is queued or running.
    pub async fn drained(&self) {
        let queued = || [&self.small, &self.bulk].iter().any(|shared| !shared.line.lock().turns.is_empty());
        // A running batch may queue more, and a lane counts as running before it empties the line.
        while queued() || Arc::strong_count(&self.running) > 1 || queued() {
            sleep(Duration::from_millis(10)).await;
        }
    }
}
