//! Making, changing, listing, purging and deleting queues.

use std::sync::Arc;
use std::time::Duration;

use postgres_types::Json;

use super::catalog::{queue_columns, read_queue};
use super::{Band, Kind, Priority, Queue, Settings, Tags};
use crate::database::schema::sql;
use crate::database::{Params, Session};
use crate::time::nanos;
use crate::{Cell, Error, Owner, Result};

pub struct NewQueue<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub settings: &'a Settings,
    pub tags: &'a Tags,
}

pub struct CreationRules {
    /// How many of its kind the account may have.
    pub most: Option<u64>,
    /// How long a deleted queue's name stays blocked, up to an hour.
    pub name_blocked_for: Duration,
}

pub enum Creation {
    New(Arc<Queue>),
    /// Left as it was.
    Existing(Arc<Queue>),
}

impl Cell {
    pub async fn create_queue(
        &self,
        owner: Owner,
        new: &NewQueue<'_>,
        rules: CreationRules,
    ) -> Result<Creation> {
        let NewQueue { kind, name, .. } = *new;
        // Clients that create their queue on every start should not queue up behind the account's lock.
        match self.queue(owner, kind, name).await {
            Err(Error::Missing(_)) => {}
            found => return found.map(Creation::Existing),
        }
        let transaction = self.database()?.transaction().await?;
        lock_account(&transaction, owner).await?;
        let survey = sql!(
            "select exists (select from queue where account_id = $1 and account_epoch = $2 and kind = $3 and name = $4),
                    exists (select from deleted_queue where account_id = $1 and account_epoch = $2 and name = $4
                                                        and deleted_at > routines.clock() - $5),
                    case when $6 then (select count(*) from queue where account_id = $1 and account_epoch = $2 and kind = $3) end"
        );
        let (blocked_for, counted) = (nanos(rules.name_blocked_for), rules.most.is_some());
        let found = transaction
            .one(survey, &[&owner.account, &owner.epoch, &kind, &name, &blocked_for, &counted])
            .await?;
        match (found.get(0), found.get(1), rules.most) {
            (true, ..) => {
                drop(transaction);
                let existing = self.queue(owner, kind, name).await;
                return existing
                    .map(Creation::Existing)
                    .map_err(|e| if e.is_fault() { e } else { Error::Stale });
            }
            (_, true, _) => return Err(Error::NameDeletedRecently),
            (.., Some(most)) if found.get::<_, i64>(2) as u64 >= most => {
                return Err(Error::TooMany(kind, most));
            }
            _ => {}
        }
        let queue = self.insert_queue(&transaction, owner, new).await?;
        transaction.commit().await?;
        Ok(Creation::New(self.catalog.insert(queue)))
    }

    /// The caller holds the account's lock, or that of the queue which this one belongs to.
    pub(crate) async fn insert_queue(
        &self,
        transaction: &Session,
        owner: Owner,
        new: &NewQueue<'_>,
    ) -> Result<Queue> {
        let NewQueue { kind, name, settings, tags } = new;
        let store_id = new_store(transaction, owner, *kind).await?;
        let insert = sql!(concat!(
            "with made as (
                 insert into queue (account_id, account_epoch, kind, name, store_id, bands, settings, tags, created_at, modified_at)
                 select $1, $2, $3, $4, $5, $6, $7, $8, now, now from routines.clock() now
                 returning ",
            queue_columns!(),
            "), linked as (update store set queue_id = (select id from made) where id = $5)
             select * from made"
        ));
        if *kind == Kind::STREAM {
            let start_log = sql!(
                "insert into stream_log (store_id, account_id, last_at) values ($1, $2, routines.clock())"
            );
            transaction.query(start_log, &[&store_id, &owner.account]).await?;
        }
        let bands = Band::new(Priority::default(), settings.ordering.is_some()).bit();
        let params: Params =
            &[&owner.account, &owner.epoch, kind, name, &store_id, &bands, &Json(settings), &Json(tags)];
        Ok(read_queue(self, &transaction.one(insert, params).await?))
    }

    pub async fn set_settings(&self, queue: &Queue, settings: &Settings) -> Result<()> {
        if settings.ordering.is_some() != queue.is_ordered() {
            return Err(Error::Invalid("whether a queue is ordered cannot be changed".into()));
        }
        let transaction = self.begin_change(queue).await?;
        transaction.query("update store set survey_due_at = 0 where id = $1", &[&queue.store_id]).await?;
        // Batches that are running still go by the old retention, and what they take for expired must stay so.
        let is_longer = settings.retention_seconds > queue.settings.retention_seconds;
        let cutoff = queue.cutoff(self.clock.now() + Duration::from_secs(if is_longer { 2 } else { 0 }));
        let update = sql!(
            "update queue set settings = $2, expired_before = $3, modified_at = routines.clock() where id = $1"
        );
        transaction.query(update, &[&queue.id, &Json(settings), &cutoff]).await?;
        if queue.kind == Kind::STREAM {
            // The pointers of its groups, and of their dead letters, expire with their entries.
            let follow = "update queue set version = version + 1, expired_before = $2,
                                           settings = jsonb_set(settings, '{retention_seconds}', to_jsonb($3::bigint))
                          where account_id = $4 and account_epoch = $5 and kind = any ($6) and starts_with(name, $1)";
            let (Owner { account, epoch }, kinds) =
                (queue.owner, vec![Kind::GROUP, Kind::GROUP_DEAD_LETTERS]);
            let retention = i64::from(settings.retention_seconds);
            transaction
                .query(follow, &[&queue.member_name(""), &cutoff, &retention, &account, &epoch, &kinds])
                .await?;
            transaction
                .query("update stream_log set trim_due_at = 0 where store_id = $1", &[&queue.store_id])
                .await?;
        }
        self.commit_change(transaction, queue).await
    }

    pub async fn set_tags(&self, queue: &Queue, tags: &Tags) -> Result<()> {
        let transaction = self.begin_change(queue).await?;
        transaction.query("update queue set tags = $2 where id = $1", &[&queue.id, &Json(tags)]).await?;
        self.commit_change(transaction, queue).await
    }

    /// Claims scan only the bands that a queue has used. Fails as stale if it had to add any.
    pub(crate) async fn require_bands(&self, queue: &Queue, bands: impl Iterator<Item = Band>) -> Result<()> {
        let missing =
            bands.filter(|band| !queue.bands.contains(band)).fold(0, |mask, band| mask | band.bit());
        if missing == 0 {
            return Ok(());
        }
        // Boxed, because it is rare and large.
        Box::pin(async {
            let transaction = self.begin_change(queue).await?;
            transaction
                .query("update queue set bands = bands | $2 where id = $1", &[&queue.id, &missing])
                .await?;
            self.commit_change(transaction, queue).await?;
            Err(Error::Stale)
        })
        .await
    }

    /// Takes effect at once, however many messages there are.
    pub async fn purge(&self, queue: &Queue, at_most_every: Duration) -> Result<()> {
        let transaction = self.begin_change(queue).await?;
        replace_store(&transaction, queue, at_most_every).await?;
        self.commit_change(transaction, queue).await
    }

    /// Takes effect at once, however many messages there are. What belongs to the queue goes with it.
    pub async fn delete_queue(&self, queue: &Queue) -> Result<()> {
        let transaction = self.begin_change(queue).await?;
        if queue.kind == Kind::QUEUE {
            let remember = sql!(
                "insert into deleted_queue values ($1, $2, $3, routines.clock())
                 on conflict (account_id, account_epoch, name) do update set deleted_at = excluded.deleted_at"
            );
            transaction.query(remember, &[&queue.owner.account, &queue.owner.epoch, &queue.name]).await?;
        }
        let members =
            delete_entries(&transaction, queue.owner, queue.kind.members(), &queue.member_name(""), true)
                .await?;
        let partners = [&[queue.kind], queue.kind.partners()].concat();
        let own = delete_entries(&transaction, queue.owner, &partners, &queue.name, false).await?;
        discard_stores(&transaction, &[&members[..], &own].concat()).await?;
        self.commit_change(transaction, queue).await?;
        members
            .iter()
            .filter_map(|store| self.catalog.queue_of(*store))
            .for_each(|member| self.announce_change(&member));
        Ok(())
    }

    /// Locks the queue and raises its version, if it is as the caller saw it.
    pub(crate) async fn begin_change(&self, queue: &Queue) -> Result<Session> {
        let transaction = self.database()?.transaction().await?;
        let raise = "update queue set version = version + 1 where id = $1 and version = $2 returning id";
        if transaction.optional(raise, &[&queue.id, &queue.version]).await?.is_none() {
            self.forget(queue);
            return Err(Error::Stale);
        }
        Ok(transaction)
    }

    pub(crate) async fn commit_change(&self, transaction: Session, queue: &Queue) -> Result<()> {
        transaction.commit().await?;
        self.announce_change(queue);
        self.upkeep_due.notify_waiters();
        Ok(())
    }

    /// Those of these queues that some queue sends its dead letters to.
    pub async fn dead_letter_targets(&self, owner: Owner, names: &[&str]) -> Result<Vec<String>> {
        let statement = "select target from unnest($3::text[]) target where exists (
                             select from queue where account_id = $1 and account_epoch + 0 = $2 and kind + 0 = $4::smallint
                                                 and settings -> 'dead_letter' ->> 'queue' = target offset 0)";
        let rows =
            self.database()?.query(statement, &[&owner.account, &owner.epoch, &names, &Kind::QUEUE]).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    /// In byte order of their names. The queues are for reading only.
    pub async fn list_queues(&self, owner: Owner, listing: &Listing<'_>) -> Result<Vec<Queue>> {
        if listing.prefix.contains('\0') || listing.after.contains('\0') || listing.containing.contains('\0')
        {
            return Ok(Vec::new());
        }
        // Names are chosen first, so that a search reads only the index. A bound that is not needed would
        // still be checked for every name, so an empty one is left out.
        let statement = concat!(
            "select ",
            queue_columns!(),
            " from queue where account_id = $1 and account_epoch = $2 and kind = $9 and name = any (array(
                  select name from queue
                  where account_id = $1 and account_epoch = $2 and kind = $9
                    and ($3 = '' or name >= $3 and name < $3 || chr(1114111)) and ($4 = '' or name > $4)
                    and ($5 = '' or name ~ $5) and ($10 = '' or strpos(lower_name, $10) > 0)
                    and ($6::text is null or settings -> 'dead_letter' ->> 'queue' = $6)
                    and (cardinality($7::text[]) = 0 or name ^@ any ($7))
                  order by name limit $8))
              order by name"
        );
        let Listing { kind, containing, prefix, after, pattern, dead_letter_queue, within, limit } = listing;
        let limit = *limit as i64;
        let params: Params = &[
            &owner.account,
            &owner.epoch,
            prefix,
            after,
            pattern,
            dead_letter_queue,
            within,
            &limit,
            kind,
            &containing.to_ascii_lowercase(),
        ];
        Ok(self.database()?.query(statement, params).await?.iter().map(|row| read_queue(self, row)).collect())
    }
}

#[derive(Clone, Copy, Default)]
pub struct Listing<'a> {
    pub kind: Kind,
    pub prefix: &'a str,
    /// In any case.
    pub containing: &'a str,
    /// The last name of the page before.
    pub after: &'a str,
    /// A regular expression for the names that the caller's protocol can spell. Never a user's text.
    pub pattern: &'static str,
    /// Only queues that send their dead letters to this one.
    pub dead_letter_queue: Option<&'a str>,
    /// Unless empty, only names that start with one of these.
    pub within: &'a [String],
    pub limit: usize,
}

pub(crate) async fn lock_account(transaction: &Session, owner: Owner) -> Result<()> {
    let lock = "insert into tenant (account_id) values ($1)
                on conflict (account_id) do update set lowest_epoch = tenant.lowest_epoch returning lowest_epoch";
    match transaction.one(lock, &[&owner.account]).await?.get::<_, i32>(0) > owner.epoch {
        true => Err(Error::Unavailable("the account has been cleaned up since this gateway read it".into())),
        false => Ok(()),
    }
}

/// An outbox's store has a negative id, which keeps all undelivered messages together in the index.
async fn new_store(transaction: &Session, owner: Owner, kind: Kind) -> Result<i64> {
    let insert = sql!(
        "insert into store (id, account_id, account_epoch, survey_due_at)
         values (nextval('store_id_seq') * $3, $1, $2, routines.clock() + routines.seconds(600)) returning id"
    );
    let sign: i64 = if kind == Kind::OUTBOX { -1 } else { 1 };
    Ok(transaction.one(insert, &[&owner.account, &owner.epoch, &sign]).await?.get(0))
}

/// Returns the new store's id.
pub(crate) async fn replace_store(
    transaction: &Session,
    queue: &Queue,
    at_most_every: Duration,
) -> Result<i64> {
    let store_id = new_store(transaction, queue.owner, queue.kind).await?;
    let replace = sql!(
        "with linked as (update store set queue_id = $1 where id = $2)
         update queue set store_id = $2, purged_at = routines.clock()
         where id = $1 and coalesce(purged_at, 0) <= routines.clock() - $3 returning id"
    );
    let replaced = transaction.optional(replace, &[&queue.id, &store_id, &nanos(at_most_every)]).await?;
    replaced.ok_or(Error::PurgedRecently)?;
    discard_stores(transaction, &[queue.store_id]).await?;
    Ok(store_id)
}

/// Returns their stores, which the caller discards.
pub(crate) async fn delete_entries(
    transaction: &Session,
    owner: Owner,
    kinds: &[Kind],
    name: &str,
    is_prefix: bool,
) -> Result<Vec<i64>> {
    let delete = "delete from queue where account_id = $1 and account_epoch = $2 and kind = any ($3) and name between $4 and $5
                  returning store_id";
    let last = if is_prefix { format!("{name}{}", char::MAX) } else { name.into() };
    let rows = transaction.query(delete, &[&owner.account, &owner.epoch, &kinds, &name, &last]).await?;
    Ok(rows.iter().map(|row| row.get(0)).collect())
}

/// Leaves the stores' messages to the background survey.
pub(crate) async fn discard_stores(transaction: &Session, stores: &[i64]) -> Result<()> {
    let discard = sql!(
        "update store set discarded_at = routines.clock(), survey = null, survey_due_at = 0
         where id in (select id from store where id = any ($1) order by id for update)"
    );
    transaction.query(discard, &[&stores]).await?;
    // In the order in which a batch locks them.
    let logs = "update stream_log set trim_due_at = 0
                where store_id in (select store_id from stream_log where store_id = any ($1) order by store_id for update)";
    transaction.query(logs, &[&stores]).await?;
    let positions = "delete from stream_position
                     where store_id in (select store_id from stream_position where store_id = any ($1) order by store_id for update)";
    transaction.query(positions, &[&stores]).await.map(drop)
}
