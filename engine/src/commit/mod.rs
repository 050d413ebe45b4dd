//! Group commit. Callers hand operations to the backlog; a lane takes all that queued up while its
//! last batch ran, for every queue and account, and runs them as one call with one commit.

mod backlog;
mod batch;
mod operation;
mod outcome;
mod rows;

use std::sync::Arc;

pub(crate) use backlog::Backlog;
use backlog::{Lane, Taken};
use batch::Batch;
pub(crate) use operation::{Claim, ClaimReply, Operation, Settle, Write, Written};
pub(crate) use rows::{ChangeRow, Leased, MoveRow, Payload, SendRow, Verdict, Wake};

use crate::database::Database;
use crate::{Cell, Error};

/// Enough for every lane, and for retrying the parts of a failed batch beside them.
const CONNECTIONS: usize = 6;

pub(crate) fn start_lanes(cell: &Arc<Cell>) {
    let database = Database::new(&cell.connector, CONNECTIONS);
    for lane in [Lane::Main, Lane::Relief, Lane::Bulk] {
        let (this, database) = (cell.clone(), database.clone());
        cell.spawn(async move {
            loop {
                let (operations, taken) = this.backlog.take(lane).await;
                run(this.clone(), database.clone(), operations, Arc::new(taken)).await;
            }
        });
    }
}

async fn run(cell: Arc<Cell>, database: Database, mut operations: Vec<Operation>, taken: Arc<Taken>) {
    while let Some(batch) = Batch::plan(operations, &cell) {
        let reply = match batch.execute(&database).await {
            Ok(reply) => reply,
            Err(error) => return split_or_fail(&cell, &database, batch.into_operations(), error, &taken),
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
        operations = Vec::new();
        for operation in batch.into_operations() {
            let changed = operation.queues().find(|queue| stale.contains(&(*queue).into())).cloned();
            match changed {
                Some(changed) => {
                    cell.forget(&changed);
                    operation.fail(Error::Stale);
                }
                None => operations.push(operation),
            }
        }
    }
}

/// One bad operation must not fail the others, so a batch that definitely rolled back is tried again
/// in halves, beside the lane.
fn split_or_fail(
    cell: &Arc<Cell>,
    database: &Database,
    mut operations: Vec<Operation>,
    error: Error,
    taken: &Arc<Taken>,
) {
    if !matches!(error, Error::Aborted(_)) || operations.len() == 1 {
        return operations.into_iter().for_each(|operation| operation.fail(error.clone()));
    }
    operations.sort_by_key(|operation| operation.queue().id);
    for half in [operations.split_off(operations.len() / 2), operations] {
        cell.spawn(run(cell.clone(), database.clone(), half, taken.clone()));
    }
}
