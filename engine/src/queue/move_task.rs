//! Move tasks send a dead-letter queue's messages back, at a set rate.
//!
//! Any gateway may run a task, holding it for a few seconds at a time, so it survives a restart. Each
//! message is claimed as by a receive and then moved in one commit.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout};
use uuid::Uuid;

use super::{Honour, Kind, Listing, Queue, Receive};
use crate::commit::{MoveRow, Settle, Verdict, Write};
use crate::database::schema::sql;
use crate::{Cell, Error, Owner, Result, Time};

const MOST_ACTIVE_PER_ACCOUNT: i64 = 100;
const KEPT_PER_QUEUE: i64 = 10;
const LONGEST_RUN: Duration = Duration::from_secs(36 * 3600);
const MESSAGES_PER_STEP: u32 = 100;
/// How long a claimed message stays hidden if its gateway dies before moving it. Another gateway takes
/// the task over only after that.
const CLAIM_FOR: Duration = Duration::from_secs(4);
const HOLD_SECONDS: i64 = 6;

#[derive(Clone, Debug, PartialEq)]
pub enum MoveStatus {
    Running,
    Cancelling,
    Cancelled,
    Completed,
    /// With the reason; none if a destination no longer exists.
    Failed(Option<String>),
}

impl MoveStatus {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Cancelling => "cancelling",
            Self::Cancelled => "cancelled",
            Self::Completed => "completed",
            Self::Failed(_) => "failed",
        }
    }
}

pub struct MoveTask {
    pub id: Uuid,
    pub status: MoveStatus,
    pub destination: Option<String>,
    /// Messages a second.
    pub rate: Option<u32>,
    pub moved: u64,
    pub to_move: u64,
    pub started_at: Time,
}

macro_rules! task_columns {
    () => {
        "t.id, t.status, t.failure, t.destination, t.rate, t.moved, t.to_move, t.started_at"
    };
}

fn read_task(row: &tokio_postgres::Row) -> MoveTask {
    MoveTask {
        id: row.get("id"),
        status: match row.get("status") {
            "running" => MoveStatus::Running,
            "cancelling" => MoveStatus::Cancelling,
            "cancelled" => MoveStatus::Cancelled,
            "completed" => MoveStatus::Completed,
            _ => MoveStatus::Failed(row.get("failure")),
        },
        destination: row.get("destination"),
        rate: row.get::<_, Option<i32>>("rate").map(|rate| rate as u32),
        moved: row.get::<_, i64>("moved") as u64,
        to_move: row.get::<_, i64>("to_move") as u64,
        started_at: row.get("started_at"),
    }
}

fn without_origin() -> Error {
    Error::Invalid("a message was sent straight to this queue, so it needs a destination".into())
}

fn check_destination(source: &Queue, destination: &Queue) -> Result<()> {
    match destination.is_ordered() == source.is_ordered() && destination.id != source.id {
        true => Ok(()),
        false => {
            Err(Error::in_field("destination", "it must be another queue of the same type as the source"))
        }
    }
}

impl Cell {
    /// Without a destination, each message returns to the queue that it came from.
    pub async fn start_move_task(
        &self,
        source: &Queue,
        destination: Option<&Queue>,
        rate: Option<u32>,
    ) -> Result<Uuid> {
        let Owner { account, epoch } = source.owner;
        let sources = Listing { dead_letter_queue: Some(&source.name), limit: 1, ..Default::default() };
        if self.list_queues(source.owner, &sources).await?.is_empty() {
            return Err(Error::Invalid("the source is not the dead-letter queue of any queue".into()));
        }
        destination.map_or(Ok(()), |destination| check_destination(source, destination))?;
        let to_move = self.counts(source).await?.ready as i64;

        let transaction = self.database()?.transaction().await?;
        transaction.query("select from tenant where account_id = $1 for update", &[&account]).await?;
        let active = "select count(*), coalesce(bool_or(source_id = $2), false) from move_task
                      where account_id = $1 and status in ('running', 'cancelling')";
        let active = transaction.one(active, &[&account, &source.id]).await?;
        if active.get(1) {
            return Err(Error::Conflict("a move task is already running for this queue".into()));
        } else if active.get::<_, i64>(0) >= MOST_ACTIVE_PER_ACCOUNT {
            return Err(Error::Conflict(format!(
                "an account may run {MOST_ACTIVE_PER_ACCOUNT} move tasks at once"
            )));
        }
        let insert = sql!(
            "with dropped as (
                 delete from move_task where id in (
                     select id from move_task where source_id = $4 order by started_at desc offset $8::bigint - 1)
             )
             insert into move_task (id, account_id, account_epoch, source_id, destination, rate, to_move, started_at)
             select $1, $2, $3, id, $5, $6, $7, routines.clock() from queue where id = $4 returning id"
        );
        let (id, name, rate) =
            (Uuid::new_v4(), destination.map(|queue| &queue.name), rate.map(|rate| rate as i32));
        let params: crate::database::Params =
            &[&id, &account, &epoch, &source.id, &name, &rate, &to_move, &KEPT_PER_QUEUE];
        transaction.optional(insert, params).await?.ok_or(Error::Missing(Kind::QUEUE))?;
        transaction.commit().await?;
        self.move_tasks_due.notify_one();
        Ok(id)
    }

    /// The queue that a dead letter came from.
    pub async fn origin_of(&self, source: &Queue, id: Uuid) -> Result<String> {
        self.find_message(source, id).await?.origin.ok_or_else(without_origin)
    }

    /// Moves one dead letter at once, and returns its new id.
    pub async fn move_one(&self, source: &Arc<Queue>, id: Uuid, destination: Arc<Queue>) -> Result<Uuid> {
        check_destination(source, &destination)?;
        let (lease, new_id) = (self.find_message(source, id).await?.to_lease(), Uuid::now_v7());
        self.require_bands(&destination, [lease.band].into_iter()).await?;
        let row = MoveRow {
            store_id: destination.store_id,
            ordered: source.is_ordered(),
            origin: None,
            new_id: Some(new_id),
        };
        let settle = Settle { lease, honour: Honour::Any, change: None, destination: Some(row) };
        match self
            .submit(Write { destination: Some(destination), settles: vec![settle], ..Write::on(source) })
            .await?
            .verdicts[..]
        {
            [Verdict::Done { .. }] => Ok(new_id),
            _ => Err(Error::NotFound("the dead letter has gone meanwhile".into())),
        }
    }

    /// Newest first.
    pub async fn move_tasks(&self, source: &Queue) -> Result<Vec<MoveTask>> {
        let statement = concat!(
            "select ",
            task_columns!(),
            " from move_task t where source_id = $1 order by started_at desc"
        );
        Ok(self.database()?.query(statement, &[&source.id]).await?.iter().map(read_task).collect())
    }

    /// Returns how many messages it has moved so far.
    pub async fn cancel_move_task(&self, source: &Queue, id: Uuid) -> Result<u64> {
        let cancel = "update move_task set status = 'cancelling'
                      where id = $1 and source_id = $2 and status = 'running' returning moved";
        match self.database()?.write(cancel, &[&id, &source.id]).await?.first() {
            Some(row) => Ok(row.get::<_, i64>(0) as u64),
            None if self.move_tasks(source).await?.iter().any(|task| task.id == id) => {
                Err(Error::Conflict("only a running move task can be cancelled".into()))
            }
            None => Err(Error::NotFound("the move task does not exist".into())),
        }
    }
}

pub(super) async fn supervise(cell: Arc<Cell>) {
    let adopt = sql!(concat!(
        "update move_task t set runner = $1, runner_until = routines.clock() + routines.seconds($2) from queue q
         where q.id = t.source_id and t.id = (
             select id from move_task where status in ('running', 'cancelling') and runner_until < routines.clock()
             limit 1 for update skip locked)
         returning q.name, t.account_id, t.account_epoch, ",
        task_columns!()
    ));
    loop {
        let runner = Uuid::new_v4();
        let adopted = async { cell.database()?.query(adopt, &[&runner, &HOLD_SECONDS]).await }.await;
        match cell.logged("move tasks", adopted).as_deref() {
            Some([row]) => {
                let owner = Owner { account: row.get("account_id"), epoch: row.get("account_epoch") };
                let run =
                    Run { cell: cell.clone(), runner, owner, source: row.get("name"), task: read_task(row) };
                let this = cell.clone();
                cell.spawn(async move { _ = this.logged("move task", run.finish().await) });
            }
            _ => _ = timeout(Duration::from_secs(1), cell.move_tasks_due.notified()).await,
        }
    }
}

struct Run {
    cell: Arc<Cell>,
    runner: Uuid,
    owner: Owner,
    source: String,
    task: MoveTask,
}

impl Run {
    /// On a fault it just stops; the task is adopted again when its hold runs out.
    async fn finish(mut self) -> Result<()> {
        let mut next_step = Instant::now();
        while self.task.status == MoveStatus::Running {
            sleep_until(next_step).await;
            let (started, before) = (Instant::now(), self.task.moved);
            let ended = match self.step().await {
                Err(Error::Stale) => None,
                Err(Error::Missing(_)) => Some(("failed", None)),
                Err(error @ (Error::Invalid(_) | Error::InField(..))) => {
                    Some(("failed", Some(error.to_string())))
                }
                Err(fault) => return Err(fault),
                Ok(more) => (!more).then_some(("completed", None)),
            };
            if !self.save(ended).await? {
                return Ok(());
            }
            let moved = (self.task.moved - before) as u32;
            next_step =
                started + self.task.rate.map_or(Duration::ZERO, |rate| Duration::from_secs(1) * moved / rate);
        }
        self.save(Some(("cancelled", None))).await.map(drop)
    }

    /// Records progress and renews the hold. Returns whether this run still has an active task.
    async fn save(&mut self, ended: Option<(&str, Option<String>)>) -> Result<bool> {
        let update = sql!(concat!(
            "update move_task t set moved = $3, status = coalesce($4, status), failure = $5,
                                    runner_until = routines.clock() + routines.seconds($6)
             where id = $1 and runner = $2 and status in ('running', 'cancelling') returning ",
            task_columns!()
        ));
        let (status, failure) = ended.unzip();
        let params: crate::database::Params = &[
            &self.task.id,
            &self.runner,
            &(self.task.moved as i64),
            &status,
            &failure.flatten(),
            &HOLD_SECONDS,
        ];
        let Some(row) = self.cell.database()?.query(update, params).await?.pop() else { return Ok(false) };
        self.task = read_task(&row);
        Ok(status.is_none())
    }

    /// Returns whether there may be more to move. It stops at the number found at the start, or messages
    /// that fail again would go round for ever.
    async fn step(&mut self) -> Result<bool> {
        let cell = &self.cell;
        let left = self.task.to_move.saturating_sub(self.task.moved);
        if left == 0 {
            return Ok(false);
        } else if cell.clock.now().since(self.task.started_at) > LONGEST_RUN {
            return Err(Error::Invalid("the task did not finish within 36 hours".into()));
        }
        let source = cell.any_version_of(self.owner, Kind::QUEUE, &self.source).await?;
        let per_step =
            self.task.rate.map_or(MESSAGES_PER_STEP, |rate| rate.div_ceil(10).min(MESSAGES_PER_STEP));
        let request = Receive {
            max_messages: left.min(per_step.into()) as usize,
            hide_for: CLAIM_FOR,
            ..Receive::at_once()
        };
        let Some(mut claimed) = cell.claim(&source, &request, None).await? else {
            // What is ready but cannot be claimed waits behind a locked group.
            sleep(Duration::from_millis(200)).await;
            return Ok(cell.counts(&source).await?.ready > 0);
        };

        let fixed = self.task.destination.clone();
        let destination_of = |message: &crate::commit::Leased| fixed.clone().or(message.origin.clone());
        for name in claimed.messages.iter().map(destination_of).collect::<BTreeSet<_>>() {
            let destination = cell
                .any_version_of(self.owner, Kind::QUEUE, name.as_ref().ok_or_else(without_origin)?)
                .await?;
            let (store_id, ordered) = (destination.store_id, destination.is_ordered());
            check_destination(&source, &destination)?;
            let row = || MoveRow { store_id, ordered, origin: None, new_id: Some(Uuid::now_v7()) };
            self.task.moved += claimed.move_to(destination, |m| destination_of(m) == name, row).await? as u64;
        }
        Ok(true)
    }
}
