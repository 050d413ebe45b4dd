use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::FIRST_ID_PROPERTY;
use super::append::key_of;
use crate::database::Session;
use crate::database::schema::sql;
use crate::queue::replace_store;
use crate::{
    Cell, Content, DeadLetter, Error, Kind, NewMessage, NewQueue, Queue, Result, Settings, Tags, Time,
};

const MOST_PER_ACCOUNT: i64 = 1000;

/// In a request, each is optional.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct GroupSettings {
    /// How long a consumer has before a message is delivered again: 1 to 43,200.
    pub retry_seconds: u32,
    /// How often that happens before it becomes a dead letter: 0 to 1,000.
    pub max_retries: u32,
}

impl GroupSettings {
    pub fn defaults_for(stream: &Queue) -> Self {
        Self { retry_seconds: if stream.is_ordered_stream() { 60 } else { 300 }, max_retries: 288 }
    }

    pub fn of(group: &Queue) -> Self {
        let receives = group.settings.dead_letter.as_ref().map_or(1, |rule| rule.max_receives);
        Self { retry_seconds: group.settings.visibility_seconds, max_retries: receives - 1 }
    }

    /// `name` is the group's in the catalogue.
    pub fn over(self, name: &str, settings: Settings) -> Settings {
        let dead_letter = Some(DeadLetter { queue: name.into(), max_receives: self.max_retries + 1 });
        Settings { visibility_seconds: self.retry_seconds, dead_letter, ..settings }
    }
}

/// Where a claim on a group is topped up from.
pub struct Feed {
    pub(crate) stream: Arc<Queue>,
    /// Sorted hashes; none for every entry.
    pub(crate) tags: Vec<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct LogStats {
    /// Those that are retained.
    pub messages: i64,
    pub bytes: i64,
    pub oldest_at: Option<jiff::Timestamp>,
    /// Counted up to 10,000.
    pub scheduled: i64,
}

/// With no time, the group starts after all that has been appended.
async fn set_position(
    transaction: &Session,
    store_id: i64,
    stream: &Queue,
    from: Option<Time>,
) -> Result<()> {
    let insert = "insert into stream_position select $1, store_id, least($3::bigint - 1, last_at) from stream_log where store_id = $2";
    transaction.query(insert, &[&store_id, &stream.store_id, &from]).await.map(drop)
}

impl Cell {
    /// It gets what is appended from now on.
    pub async fn create_group(&self, stream: &Queue, name: &str, chosen: GroupSettings) -> Result<()> {
        let (owner, name) = (stream.owner, &stream.member_name(name));
        let transaction = self.database()?.transaction().await?;
        crate::queue::lock_account(&transaction, owner).await?;
        // The stream's version stays, so that its publishers need not look it up again.
        let survey = "select count(*), coalesce(bool_or(name = $4), false), exists (select from queue where id = $5 and version = $6 for share)
                      from queue where account_id = $1 and account_epoch = $2 and kind = $3";
        let found = transaction
            .one(survey, &[&owner.account, &owner.epoch, &Kind::GROUP, name, &stream.id, &stream.version])
            .await?;
        match (found.get(0), found.get(1), found.get(2)) {
            (.., false) => return Err(Error::Stale),
            (_, true, _) => {
                return Err(Error::Conflict("the stream already has a group of this name".into()));
            }
            (MOST_PER_ACCOUNT.., ..) => return Err(Error::Limit(Kind::GROUP, MOST_PER_ACCOUNT as u64)),
            _ => {}
        }
        let (ordering, tags) = (stream.is_ordered_stream().then(Default::default), &Tags::new());
        let settings = &Settings {
            ordering,
            retention_seconds: stream.settings.retention_seconds,
            ..Default::default()
        };
        self.insert_queue(
            &transaction,
            owner,
            &NewQueue { kind: Kind::GROUP_DEAD_LETTERS, name, settings, tags },
        )
        .await?;
        let settings = &chosen.over(name, settings.clone());
        let group = self
            .insert_queue(&transaction, owner, &NewQueue { kind: Kind::GROUP, name, settings, tags })
            .await?;
        set_position(&transaction, group.store_id, stream, None).await?;
        transaction.commit().await
    }

    /// The group then gets every entry from that time on, whatever it has done with them, and none from
    /// before. With no time, it skips its backlog. It takes as long for any number of entries.
    pub async fn reset_group(&self, group: &Queue, to: Option<Time>) -> Result<()> {
        let (stream, now) =
            (self.queue(group.owner, Kind::STREAM, group.parent_name()).await?, self.clock.now());
        // Callers' clocks differ a little from the database's.
        if to.is_some_and(|to| {
            to < stream.cutoff(now) - Duration::from_secs(60) || to > now + Duration::from_secs(60)
        }) {
            let earliest = jiff::Timestamp::from(stream.cutoff(now));
            return Err(Error::Invalid(format!(
                "the time must be within the stream's retention, from {earliest:.0} until now"
            )));
        }
        let transaction = self.begin_change(group).await?;
        let store_id = replace_store(&transaction, group, Duration::ZERO).await?;
        set_position(&transaction, store_id, &stream, to).await?;
        self.commit_change(transaction, group).await
    }

    /// What a dead letter holds, marked with its id.
    pub async fn dead_letter(&self, dead_letters: &Queue, id: Uuid) -> Result<Content> {
        let found = self.find_message(dead_letters, id).await?;
        let message = self.decode_without_receipts(dead_letters, vec![found])?.pop();
        let mut content =
            message.ok_or_else(|| Error::NotFound("the dead letter cannot be read".into()))?.content;
        content.properties.entry(FIRST_ID_PROPERTY.into()).or_insert(id.to_string());
        Ok(content)
    }

    /// Gives a dead letter to its group again. The dead copy stays where it is.
    pub async fn resend(&self, dead_letters: &Queue, mut content: Content) -> Result<()> {
        let group = self.queue(dead_letters.owner, Kind::GROUP, &dead_letters.name).await?;
        if group.is_ordered() {
            (content.group, content.deduplication_id) =
                (Some(key_of(&content).into()), Some(Uuid::new_v4().to_string()));
        }
        self.send(&group, &[NewMessage { content, ..Default::default() }]).await.map(drop)
    }

    /// From now on, entries that are appended wake the group's waiting claims.
    pub(crate) async fn feed_of(&self, group: &Queue, tags: &[&str]) -> Result<Arc<Feed>> {
        let stream = self.any_version_of(group.owner, Kind::STREAM, group.parent_name()).await?;
        stream.state.add_follower(group.store_id, &group.state);
        let mut tags: Vec<_> = tags.iter().map(|tag| self.tag_hash(tag)).collect();
        tags.sort_unstable();
        Ok(Arc::new(Feed { stream, tags }))
    }

    pub async fn log_stats(&self, streams: &[&Queue]) -> Result<Vec<LogStats>> {
        let statement = sql!(
            "select entries, coalesce((select bytes from stream_log where store_id = s.id), 0), first_at,
                    (select count(*) from (select from stream_schedule where store_id = s.id limit 10000) waiting)
             from unnest($1::bigint[], $2::bigint[]) with ordinality s (id, cutoff, n), routines.stream_after(id, cutoff)
             order by n"
        );
        let (ids, cutoffs): (Vec<_>, Vec<_>) =
            streams.iter().map(|stream| (stream.store_id, stream.cutoff(self.clock.now()))).unzip();
        let stats = |row: &tokio_postgres::Row| LogStats {
            messages: row.get(0),
            bytes: row.get(1),
            oldest_at: row.get::<_, Option<Time>>(2).map(Into::into),
            scheduled: row.get(3),
        };
        Ok(self.database()?.query(statement, &[&ids, &cutoffs]).await?.iter().map(stats).collect())
    }
}
