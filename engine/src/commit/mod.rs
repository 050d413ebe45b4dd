//! Group commit. Callers hand operations to the backlog; a lane takes all that queued up while its
//! last batch ran, for every queue and account, and runs them as one call with one commit.

mod backlog;
mod batch;
mod logs;
mod operation;
mod outcome;
mod rows;

use std::sync::{Arc, Weak};

pub(crate) use backlog::Backlog;
use backlog::{Lane, Taken};
use batch::Batch;
pub(crate) use operation::{Append, Claim, ClaimReply, Operation, Settle, Write, Written};
use rows::QueueRef;
pub(crate) use rows::{
    BackoffRow, ChangeRow, Growth, KeyHolder, Leased, MoveRow, Payload, SendRow, Verdict, Wake,
};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::database::{Database, Session};
use crate::{Cell, Error, Result};

/// A bulky batch spends long on its commit, which a second can use.
const LANES: [Lane; 5] = [Lane::Main, Lane::Main, Lane::Relief, Lane::Bulk, Lane::Bulk];
/// How many parts of failed batches are retried at once, beside the lanes.
const RETRIES: usize = 3;
/// The main lanes share one.
const CONNECTIONS: usize = LANES.len() - 1 + RETRIES;

#[derive(Clone)]
struct Connections {
    database: Database,
    retries: Arc<Semaphore>,
    /// The session that a running batch holds, for lanes that share one.
    shared: Option<Arc<Mutex<Weak<Session>>>>,
}

impl Connections {
    async fn session(&self, backlog: &Backlog) -> Result<Arc<Session>> {
        let running = self.shared.as_ref().and_then(|shared| shared.lock().upgrade());
        if let Some(session) = running.filter(|session| session.takes_more()) {
            return Ok(session);
        }
        let session = Arc::new(self.database.session().await?);
        if let Some(shared) = &self.shared {
            *shared.lock() = Arc::downgrade(&session);
            backlog.allow_follower(session.takes_more());
        }
        Ok(session)
    }
}

pub(crate) fn start_lanes(cell: &Arc<Cell>) {
    let database =
        Database::for_batches(&cell.connector, CONNECTIONS, cell.metrics.pool_wait_seconds.clone());
    let (retries, main) = (Arc::new(Semaphore::new(RETRIES)), Arc::default());
    for lane in LANES {
        let shared = (lane == Lane::Main).then(|| Arc::clone(&main));
        let (this, connections) =
            (cell.clone(), Connections { database: database.clone(), retries: retries.clone(), shared });
        cell.spawn(async move {
            loop {
                let (operations, taken) = this.backlog.take(lane).await;
                run(this.clone(), connections.clone(), operations, Arc::new(taken)).await;
                this.backlog.finished(lane);
            }
        });
    }
}

async fn run(cell: Arc<Cell>, connections: Connections, mut operations: Vec<Operation>, taken: Arc<Taken>) {
    while let Some(batch) = Batch::plan(operations, &cell) {
        let started = Instant::now();
        let reply =
            async { batch.execute(&*connections.session(&cell.backlog).await?, taken.lane).await }.await;
        cell.metrics.batch_seconds.observe(started.elapsed().as_secs_f64());
        let reply = match reply {
            Ok(reply) => reply,
            Err(error) => return split_or_fail(&cell, &connections, batch.into_operations(), error, &taken),
        };
        let stale = reply.stale_queues();
        if stale.is_empty() {
            // In a task of its own, so that the database has the next batch meanwhile.
            tokio::spawn(async move {
                batch.distribute(reply.into_output(), &cell);
                drop(taken);
            });
            return;
        }
        operations = refuse_stale(&cell, batch, &stale);
    }
}

/// Returns the operations that were not at fault.
fn refuse_stale(cell: &Cell, batch: Batch, stale: &[QueueRef]) -> Vec<Operation> {
    let mut others = Vec::new();
    for operation in batch.into_operations() {
        let changed = operation.queues().filter(|queue| stale.contains(&(*queue).into()));
        match changed.inspect(|queue| cell.forget(queue)).count() {
            0 => others.push(operation),
            _ => operation.fail(Error::Stale),
        }
    }
    others
}

/// Runs one operation as the end of a transaction that the caller has begun.
pub(crate) async fn run_alone(cell: Arc<Cell>, transaction: Session, operation: Operation) {
    let Some(batch) = Batch::plan(vec![operation], &cell) else { return };
    let committed = match batch.execute(&transaction, Lane::Main).await {
        Ok(reply) if !reply.stale_queues().is_empty() => {
            return drop(refuse_stale(&cell, batch, &reply.stale_queues()));
        }
        Ok(reply) => transaction.commit().await.map(|()| reply),
        failed => failed,
    };
    match committed {
        Ok(reply) => batch.distribute(reply.into_output(), &cell),
        Err(error) => batch.into_operations().into_iter().for_each(|operation| operation.fail(error.clone())),
    }
}

/// A write that nobody answered may still have been made.
pub(crate) fn answered<E>(answer: Result<Result<Written>, E>) -> Result<Written> {
    answer.unwrap_or_else(|_| Err(Error::OutcomeUnknown("the gateway is stopping".into())))
}

/// One bad operation must not fail the others, so a batch that definitely rolled back is tried again
/// in halves, beside the lane.
fn split_or_fail(
    cell: &Arc<Cell>,
    connections: &Connections,
    mut operations: Vec<Operation>,
    error: Error,
    taken: &Arc<Taken>,
) {
    if !matches!(error, Error::Aborted(_)) || operations.len() == 1 {
        return operations.into_iter().for_each(|operation| operation.fail(error.clone()));
    }
    operations.sort_by_key(|operation| operation.queue().id);
    let connections = Connections { shared: None, ..connections.clone() };
    for half in [operations.split_off(operations.len() / 2), operations] {
        let (turn, retry) =
            (connections.retries.clone(), run(cell.clone(), connections.clone(), half, taken.clone()));
        cell.spawn(async move {
            let _turn = turn.acquire().await;
            retry.await;
        });
    }
}
