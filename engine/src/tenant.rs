//! An account as a region sees it: its demand on quotas, and the removal of what it made.

use std::fmt;
use std::str::FromStr;

use postgres_types::{FromSql, ToSql};
use serde::{Deserialize, Serialize};

use crate::database::schema::sql;
use crate::{Cell, Result};

const CLEANUP_QUEUES_PER_STEP: i64 = 200;

/// Written as 12 digits.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    FromSql,
    ToSql,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
)]
#[postgres(transparent)]
#[serde(into = "String", try_from = "String")]
#[schema(value_type = String, pattern = "^[0-9]{12}$")]
pub struct AccountId(pub(crate) i64);

impl AccountId {
    pub(crate) fn generate() -> Self {
        Self(rand::random_range(100_000_000_000..1_000_000_000_000))
    }

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_be_bytes()
    }
}

impl fmt::Display for AccountId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:012}", self.0)
    }
}

impl FromStr for AccountId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let well_formed = text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit());
        text.parse().ok().filter(|_| well_formed).map(Self).ok_or("an account id is 12 digits")
    }
}

impl TryFrom<String> for AccountId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<AccountId> for String {
    fn from(id: AccountId) -> String {
        id.to_string()
    }
}

/// An account in one of its lives. Cleanup ends a life; the next sees nothing of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub account: AccountId,
    pub epoch: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Remaining {
    pub queues: i64,
    pub messages: i64,
}

/// What one gateway has lately been asked for on an account's behalf. The caller gives the amounts
/// their meaning.
#[derive(Debug, Serialize)]
pub struct Demand {
    pub account: AccountId,
    pub amounts: Vec<f64>,
}

#[derive(Debug)]
pub struct SharedDemand {
    /// The amounts of each other gateway that is serving the account.
    pub others: Vec<Vec<f64>>,
    pub stored_bytes: u64,
}

impl Cell {
    /// Reports this gateway's demand, and returns the others' in the same order. The stored bytes
    /// include all that this gateway has acknowledged so far.
    pub async fn exchange_demand(&self, demands: &[Demand]) -> Result<Vec<SharedDemand>> {
        let _no_flush_meanwhile = self.flushing_totals.lock().await;
        let unflushed = self.catalog.unflushed_bytes();
        let statement = sql!(
            "with given as (
                 select (d ->> 'account')::bigint as account_id, n,
                        array(select jsonb_array_elements(d -> 'amounts')::float8) as amounts
                 from jsonb_array_elements($2) with ordinality e (d, n)
             ), saved as (
                 insert into demand select account_id, $1, amounts, routines.clock() from given order by account_id
                 on conflict (account_id, gateway_id)
                 do update set amounts = excluded.amounts, reported_at = excluded.reported_at
             )
             select (select coalesce(jsonb_agg(amounts), '[]') from demand d
                     where d.account_id = given.account_id and gateway_id <> $1
                       and reported_at > routines.clock() - routines.seconds(2)),
                    (select coalesce(sum(bytes), 0)::bigint from stored_bytes s where s.account_id = given.account_id)
             from given order by n"
        );
        let rows =
            self.database()?.query(statement, &[&self.gateway_id, &postgres_types::Json(demands)]).await?;
        let shared = |(row, demand): (&tokio_postgres::Row, &Demand)| SharedDemand {
            others: row.get::<_, postgres_types::Json<_>>(0).0,
            stored_bytes: (row.get::<_, i64>(1) + unflushed.get(&demand.account).unwrap_or(&0)).max(0) as u64,
        };
        Ok(rows.iter().zip(demands).map(shared).collect())
    }

    /// The bytes that each account has stored, for accounts that have any.
    pub async fn stored_bytes(&self) -> Result<Vec<(AccountId, u64)>> {
        let statement = "select account_id, sum(bytes)::bigint from stored_bytes
                         group by account_id having sum(bytes) > 0";
        let rows = self.database()?.query(statement, &[]).await?;
        Ok(rows.iter().map(|row| (row.get(0), row.get::<_, i64>(1) as u64)).collect())
    }

    /// One bounded step of deleting all that an account made up to and including the owner's epoch.
    /// Returns `None` when nothing is left.
    pub async fn clean_up(&self, owner: Owner) -> Result<Option<Remaining>> {
        let transaction = self.database()?.transaction().await?;
        let fence = "with notes as (delete from account_note where account_id = $1 and account_epoch <= $2)
                     insert into tenant values ($1, $2 + 1) on conflict (account_id)
                     do update set lowest_epoch = greatest(tenant.lowest_epoch, excluded.lowest_epoch)";
        transaction.query(fence, &[&owner.account, &owner.epoch]).await?;
        let delete = "delete from queue where id in (
                          select id from queue where account_id = $1 and account_epoch <= $2 limit $3
                      ) returning store_id";
        let deleted =
            transaction.query(delete, &[&owner.account, &owner.epoch, &CLEANUP_QUEUES_PER_STEP]).await?;
        let stores: Vec<i64> = deleted.iter().map(|row| row.get(0)).collect();
        crate::queue::discard_stores(&transaction, &stores).await?;
        let count = "select (select count(*) from queue where account_id = $1 and account_epoch <= $2),
                            greatest(sum(messages), 0)::bigint,
                            count(*) filter (where messages > 0 or surveyed_at < discarded_at
                                                or exists (select from stream_log where store_id = store.id))
                     from store where account_id = $1 and account_epoch <= $2";
        let row = transaction.one(count, &[&owner.account, &owner.epoch]).await?;
        transaction.commit().await?;
        self.upkeep_due.notify_waiters();
        let remaining = Remaining { queues: row.get(0), messages: row.get(1) };
        Ok((remaining.queues > 0 || row.get::<_, i64>(2) > 0).then_some(remaining))
    }
}
