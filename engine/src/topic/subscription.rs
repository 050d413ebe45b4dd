use std::time::Duration;

use postgres_types::Json;
use serde::{Deserialize, Serialize};
use tokio_postgres::Row;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::database::schema::sql;
use crate::database::{Params, Session};
use crate::keyring::HEADER_LEN;
use crate::queue::{delete_entries, discard_stores};
use crate::time::nanos;
use crate::{AccountId, Cell, Error, Kind, NewQueue, Notes, Queue, Result, Settings, Tags, Time};

const MOST_PER_TOPIC: i64 = 10_000;
/// How long a subscription waits to be confirmed or restored.
/// Gateways keep them in memory.
const MOST_TERMS_BYTES: usize = 32 << 20;
const UNCONFIRMED_FOR: Duration = Duration::from_secs(2 * 86_400);
const OUTBOX_RETENTION_SECONDS: u32 = 23 * 86_400;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueueAddress {
    pub region: String,
    pub account: AccountId,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    Queue(QueueAddress),
    Url(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SubscriptionState {
    Pending,
    Confirmed,
    /// Not listed, and kept for a while so that it can be restored.
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub target: Target,
    pub dead_letter: Option<QueueAddress>,
    /// Whether its deliveries go through an outbox.
    pub relayed: bool,
    /// Its filter, format and retries, in the terms of the protocol that made it.
    pub notes: Notes,
}

#[derive(Clone, Debug)]
pub struct Subscription {
    pub id: Uuid,
    /// Unique in its topic.
    pub name: String,
    pub subscriber: AccountId,
    pub state: SubscriptionState,
    pub terms: Terms,
    pub topic_owner: AccountId,
    pub topic_name: String,
    pub created_at: Time,
    pub modified_at: Time,
}

#[derive(Clone, Copy)]
pub enum Which<'a> {
    Id(Uuid),
    Name(&'a str),
}

#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct SubscriptionCounts {
    pub confirmed: i64,
    pub pending: i64,
}

macro_rules! select_where {
    ($rest:literal) => {
        sql!(concat!(
            "select s.id, s.name, subscriber, to_jsonb(state), terms, account_id, q.name, s.created_at, s.modified_at
             from subscription s join queue q on q.id = topic_id
             where coalesce(expires_at > routines.clock(), true) and ",
            $rest
        ))
    };
}

impl Subscription {
    pub fn new(
        topic: &Queue,
        name: String,
        subscriber: AccountId,
        state: SubscriptionState,
        terms: Terms,
    ) -> Self {
        let (topic_owner, topic_name, now) = (topic.owner.account, topic.name.clone(), topic.cell().now());
        Self {
            id: Uuid::new_v4(),
            name,
            subscriber,
            state,
            terms,
            topic_owner,
            topic_name,
            created_at: now,
            modified_at: now,
        }
    }

    pub fn outbox_name(&self) -> String {
        format!("{}/{}", self.topic_name, self.id)
    }
}

impl Cell {
    async fn read_subscriptions(
        &self,
        statement: &'static str,
        params: Params<'_>,
    ) -> Result<Vec<Subscription>> {
        let read = |row: &Row| {
            let (topic_owner, mut sealed): (_, Vec<u8>) = (row.get(5), row.get(4));
            let terms = self
                .keyring
                .open(topic_owner, &mut sealed)
                .ok()
                .and_then(|json| serde_json::from_slice(json).ok());
            Ok(Subscription {
                id: row.get(0),
                name: row.get(1),
                subscriber: row.get(2),
                state: row.get::<_, Json<_>>(3).0,
                terms: terms
                    .ok_or_else(|| Error::Unavailable("a subscription cannot be decrypted".into()))?,
                topic_owner,
                topic_name: row.get(6),
                created_at: row.get(7),
                modified_at: row.get(8),
            })
        };
        self.database()?.query(statement, params).await?.iter().map(read).collect()
    }

    /// In any state.
    pub async fn subscription(&self, topic: &Queue, which: Which<'_>) -> Result<Option<Subscription>> {
        Ok(match which {
            Which::Id(id) => {
                self.read_subscriptions(select_where!("topic_id + 0 = $1 and s.id = $2"), &[&topic.id, &id])
                    .await?
            }
            Which::Name(name) => {
                self.read_subscriptions(select_where!("topic_id = $1 and s.name = $2"), &[&topic.id, &name])
                    .await?
            }
        }
        .pop())
    }

    /// In order of name.
    pub async fn subscriptions(
        &self,
        topic: &Queue,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Subscription>> {
        if prefix.contains('\0') || after.contains('\0') {
            return Ok(Vec::new());
        }
        let page = select_where!(
            "topic_id = $1 and s.name > $2 and s.name ^@ $3 and state <> 'cancelled' order by s.name limit $4"
        );
        self.read_subscriptions(
            page,
            &[&topic.id, &after, &prefix, &(limit.min(MOST_PER_TOPIC as usize) as i64)],
        )
        .await
    }

    /// Those that an account has made to this cell's topics, in order of id.
    pub async fn subscriptions_of(
        &self,
        subscriber: AccountId,
        after: Uuid,
        limit: usize,
    ) -> Result<Vec<Subscription>> {
        let page =
            select_where!("subscriber = $1 and s.id > $2 and state <> 'cancelled' order by s.id limit $3");
        self.read_subscriptions(page, &[&subscriber, &after, &(limit as i64)]).await
    }

    pub async fn subscription_counts(&self, topics: &[&Queue]) -> Result<Vec<SubscriptionCounts>> {
        let statement = sql!(
            "select c.* from unnest($1::bigint[]) with ordinality t (id, n), lateral (
                 select count(*) filter (where state = 'confirmed'),
                        count(*) filter (where state = 'pending' and expires_at > routines.clock()) as pending
                 from subscription where topic_id = t.id) c order by n"
        );
        let rows = self
            .database()?
            .query(statement, &[&topics.iter().map(|topic| topic.id).collect::<Vec<_>>()])
            .await?;
        Ok(rows.iter().map(|row| SubscriptionCounts { confirmed: row.get(0), pending: row.get(1) }).collect())
    }

    /// Adds or replaces it. It fails as stale if any subscription has changed since the topic was read.
    pub async fn save_subscription(&self, topic: &Queue, subscription: &Subscription) -> Result<()> {
        let Subscription { id, name, subscriber, state, terms, created_at, .. } = subscription;
        let mut sealed = vec![0; HEADER_LEN];
        serde_json::to_writer(&mut sealed, terms).expect("plain data");
        self.keyring.seal(topic.owner.account, &mut sealed);
        let lifetime = (*state != SubscriptionState::Confirmed).then_some(nanos(UNCONFIRMED_FOR));

        let transaction = self.begin_change(topic).await?;
        remove(&transaction, topic, None).await?;
        let others = "select greatest((select sum(octet_length(terms)) from subscription where topic_id = $1 and id <> $3),
                                      (select sum(octet_length(terms)) from subscription where subscriber = $2 and id <> $3), 0)";
        let others: i64 = transaction.one(others, &[&topic.id, subscriber, id]).await?.get(0);
        if *state != SubscriptionState::Cancelled && others as usize + sealed.len() > MOST_TERMS_BYTES {
            return Err(Error::Invalid(format!(
                "the subscriptions of an account, or of a topic, may take {MOST_TERMS_BYTES} bytes in all, with their filters"
            )));
        }
        let upsert = sql!(
            "insert into subscription
             select $1, $2, $3, $4, $5::jsonb #>> '{}', $6, $7, now, now + $8 from routines.clock() now
             where (select count(*) from subscription where topic_id = $2 and id <> $1) < $9
             on conflict (id) do update set
                 subscriber = $4, state = excluded.state, terms = $6, modified_at = excluded.modified_at,
                 expires_at = excluded.expires_at
             returning exists (select from queue where account_id = $10 and account_epoch = $11 and kind = $12 and name = $13)"
        );
        let (owner, outbox) = (topic.owner, subscription.outbox_name());
        let params: Params = &[
            id,
            &topic.id,
            name,
            subscriber,
            &Json(state),
            &sealed,
            created_at,
            &lifetime,
            &MOST_PER_TOPIC,
            &owner.account,
            &owner.epoch,
            &Kind::OUTBOX,
            &outbox,
        ];
        let saved = transaction.optional(upsert, params).await?;
        if !saved.ok_or(Error::Limit(Kind::OUTBOX, MOST_PER_TOPIC as u64))?.get::<_, bool>(0) && terms.relayed
        {
            let ordering = topic.settings.ordering.map(|_| Default::default());
            let settings =
                &Settings { ordering, retention_seconds: OUTBOX_RETENTION_SECONDS, ..Default::default() };
            let new = NewQueue { kind: Kind::OUTBOX, name: &outbox, settings, tags: &Tags::new() };
            self.insert_queue(&transaction, owner, &new).await?;
        }
        self.commit_change(transaction, topic).await
    }

    /// What it has not delivered yet goes with it.
    pub async fn remove_subscription(&self, topic: &Queue, id: Uuid) -> Result<()> {
        let transaction = self.begin_change(topic).await?;
        remove(&transaction, topic, Some(id)).await?;
        self.commit_change(transaction, topic).await
    }
}

/// Also removes those that have expired.
async fn remove(transaction: &Session, topic: &Queue, id: Option<Uuid>) -> Result<()> {
    let delete = sql!(
        "delete from subscription where topic_id = $1 and (id = $2 or expires_at <= routines.clock()) returning id::text"
    );
    for row in transaction.query(delete, &[&topic.id, &id]).await? {
        let stores =
            delete_entries(transaction, topic.owner, &[Kind::OUTBOX], &topic.member_name(row.get(0)), false)
                .await?;
        discard_stores(transaction, &stores).await?;
    }
    Ok(())
}
