use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use postgres_types::Json;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_postgres::Row;
use utoipa::ToSchema;

use super::{AccessKey, Change, Control, Layout, NewKey, Secret};
use crate::database::Session;
use crate::{AccountId, Error, Owner, Result};

/// Keeps every sum and product of quotas far from overflowing.
const LARGEST_QUOTA: u64 = 1 << 53;
const LONGEST_GRACE: Duration = Duration::from_secs(3650 * 86_400);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum AccountState {
    Active,
    /// Refused, and whole until its grace period ends.
    Suspended,
    /// Refused, and its grace period has ended: its resources are being deleted, or have been.
    Wiped,
    Deleted,
}

/// Each holds per region. Null means no limit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Quotas {
    pub requests_per_second: Option<u64>,
    /// Counts messages sent.
    pub messages_per_second: Option<u64>,
    /// Counts the bytes of messages sent.
    pub bytes_per_second: Option<u64>,
    pub max_queues: Option<u64>,
    pub max_topics: Option<u64>,
    pub max_streams: Option<u64>,
    pub max_stored_bytes: Option<u64>,
    pub max_long_polls: Option<u64>,
    /// Per queue. It can only lower the limit of 120,000.
    pub max_in_flight: Option<u64>,
}

impl Default for Quotas {
    fn default() -> Self {
        Self {
            requests_per_second: Some(20_000),
            messages_per_second: Some(5_000),
            max_queues: Some(10_000),
            max_topics: Some(10_000),
            max_streams: Some(1_000),
            max_stored_bytes: Some(10 << 30),
            max_long_polls: Some(5_000),
            ..Self::UNLIMITED
        }
    }
}

impl Quotas {
    pub const UNLIMITED: Self = Self {
        requests_per_second: None,
        messages_per_second: None,
        bytes_per_second: None,
        max_queues: None,
        max_topics: None,
        max_streams: None,
        max_stored_bytes: None,
        max_long_polls: None,
        max_in_flight: None,
    };

    pub fn names() -> Vec<String> {
        json!(Self::UNLIMITED).as_object().into_iter().flat_map(|all| all.keys().cloned()).collect()
    }

    /// Lays the named quotas over these.
    pub fn with(self, changes: &serde_json::Map<String, serde_json::Value>) -> Result<Self> {
        let mut all = json!(self);
        for (name, value) in changes {
            let slot = all
                .get_mut(name)
                .ok_or_else(|| Error::Invalid(format!("there is no quota named {name:?}")))?;
            if !value.is_null() && !value.as_u64().is_some_and(|number| (1..=LARGEST_QUOTA).contains(&number))
            {
                return Err(Error::in_field(
                    name,
                    "it must be a whole number from 1 to 2^53, or null for no limit",
                ));
            }
            *slot = value.clone();
        }
        serde_json::from_value(all).map_err(|error| Error::Invalid(error.to_string()))
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Account {
    pub id: AccountId,
    pub name: String,
    pub state: AccountState,
    pub quotas: Quotas,
    pub created_at: Timestamp,
    /// While suspended, when cleanup starts.
    pub grace_ends_at: Option<Timestamp>,
    /// The cell that holds its resources in each region.
    pub cells: BTreeMap<String, String>,
    #[serde(skip)]
    pub(super) epoch: i32,
}

impl Account {
    pub fn owner(&self) -> Owner {
        Owner { account: self.id, epoch: self.epoch }
    }
}

macro_rules! account_columns {
    () => {
        "id, name, to_jsonb(state) as state, quotas, created_at, grace_ends_at, epoch,
         (select coalesce(jsonb_object_agg(region, cell), '{}') from placement where account_id = id) as cells"
    };
}

fn read_account(row: &Row) -> Account {
    Account {
        id: row.get("id"),
        name: row.get("name"),
        state: row.get::<_, Json<_>>("state").0,
        quotas: row.get::<_, Json<_>>("quotas").0,
        created_at: row.get("created_at"),
        grace_ends_at: row.get("grace_ends_at"),
        cells: row.get::<_, Json<_>>("cells").0,
        epoch: row.get("epoch"),
    }
}

pub(super) async fn changed_after(session: &Session, revision: i64) -> Result<Vec<Account>> {
    let statement =
        concat!("select ", account_columns!(), " from account where revision > $1 order by revision");
    Ok(session.query(statement, &[&revision]).await?.iter().map(read_account).collect())
}

fn is_account_name(name: &str) -> bool {
    (3..=24).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
}

fn no_such_account() -> Error {
    Error::NotFound("the account does not exist".into())
}

impl Change {
    pub(super) async fn account(&mut self, id: AccountId) -> Result<Account> {
        let statement =
            concat!("select ", account_columns!(), " from account where id = $1 and state <> 'deleted'");
        self.transaction
            .optional(statement, &[&id])
            .await?
            .as_ref()
            .map(read_account)
            .ok_or_else(no_such_account)
    }
}

impl Control {
    /// Makes an account with its first key.
    pub async fn create_account(
        &self,
        actor: &str,
        name: &str,
        quotas: Quotas,
        layout: &Layout,
    ) -> Result<(Account, AccessKey, Secret)> {
        if !is_account_name(name) {
            return Err(Error::Invalid("an account name is 3 to 24 lower-case letters and digits".into()));
        } else if name.parse::<AccountId>().is_ok() {
            return Err(Error::Invalid(
                "an account name cannot be 12 digits, which is the form of an account id".into(),
            ));
        }
        let mut change = self.begin_change().await?;
        let taken = "select from account where name = $1 and state <> 'deleted'";
        if change.transaction.optional(taken, &[&name]).await?.is_some() {
            return Err(Error::Conflict(format!("an account named {name} already exists")));
        }
        let insert = "insert into account (id, name, quotas, revision) values ($1, $2, $3, 0)
                      on conflict (id) do nothing returning id";
        let id = loop {
            if let Some(row) =
                change.transaction.optional(insert, &[&AccountId::generate(), &name, &Json(quotas)]).await?
            {
                break row.get(0);
            }
        };
        change.place(layout, Some(id)).await?;
        let account = change.account(id).await?;
        let (key, secret) = self.insert_key(&mut change, id, &NewKey::default()).await?;
        change
            .commit(
                actor,
                "account.create",
                Some(id),
                json!({ "name": name, "key": key.id, "quotas": quotas }),
            )
            .await?;
        Ok((account, key, secret))
    }

    /// By id or by name. A deleted account is found only by id, so that its cleanup can be followed.
    pub async fn account(&self, id_or_name: &str) -> Result<Account> {
        let statement = concat!(
            "select ",
            account_columns!(),
            " from account where id = $1 or (name = $2 and state <> 'deleted')"
        );
        let name = Some(id_or_name).filter(|name| is_account_name(name));
        let rows = self.database.query(statement, &[&id_or_name.parse::<AccountId>().ok(), &name]).await?;
        rows.first().map(read_account).ok_or_else(no_such_account)
    }

    /// In order of name.
    pub async fn accounts(&self, after: &str, limit: i64) -> Result<Vec<Account>> {
        super::check_text("after", after, 0..=24)?;
        let statement = concat!(
            "select ",
            account_columns!(),
            " from account where state <> 'deleted' and name > $1 order by name limit $2"
        );
        Ok(self.database.query(statement, &[&after, &limit]).await?.iter().map(read_account).collect())
    }

    pub async fn set_quotas(
        &self,
        actor: &str,
        id: AccountId,
        changes: &serde_json::Map<String, serde_json::Value>,
    ) -> Result<()> {
        let mut change = self.begin_change().await?;
        let quotas = change.account(id).await?.quotas.with(changes)?;
        change
            .transaction
            .query("update account set quotas = $2 where id = $1", &[&id, &Json(quotas)])
            .await?;
        // Summaries of the log leave out nulls, and would hide a quota that was lifted.
        let mut detail = changes.clone();
        detail.values_mut().filter(|limit| limit.is_null()).for_each(|limit| *limit = "none".into());
        change.commit(actor, "account.quota", Some(id), detail.into()).await
    }

    /// Suspending again starts the grace period afresh.
    pub async fn suspend(&self, actor: &str, id: AccountId, grace: Duration) -> Result<()> {
        if grace > LONGEST_GRACE {
            return Err(Error::Invalid("a grace period is at most 3650 days".into()));
        }
        let mut change = self.begin_change().await?;
        change.account(id).await?;
        let suspend =
            "update account set state = 'suspended', grace_ends_at = now() + make_interval(secs => $2)
                       where id = $1 and state in ('active', 'suspended')";
        change.transaction.query(suspend, &[&id, &grace.as_secs_f64()]).await?;
        change.commit(actor, "account.suspend", Some(id), json!({ "grace_seconds": grace.as_secs() })).await
    }

    /// Brings back everything if cleanup has not begun, and otherwise an empty account.
    pub async fn resume(&self, actor: &str, id: AccountId) -> Result<()> {
        let mut change = self.begin_change().await?;
        let wiped = change.account(id).await?.state == AccountState::Wiped;
        change
            .transaction
            .query("update account set state = 'active', grace_ends_at = null where id = $1", &[&id])
            .await?;
        change.commit(actor, "account.resume", Some(id), json!({ "wiped": wiped })).await
    }

    pub async fn delete_account(&self, actor: &str, id: AccountId) -> Result<()> {
        let mut change = self.begin_change().await?;
        let account = change.account(id).await?;
        let remove = "with keys as (delete from access_key where account_id = $1) delete from trust where account_id = $1";
        change.transaction.query(remove, &[&id]).await?;
        change.start_cleanup(id, "deleted").await?;
        change.commit(actor, "account.delete", Some(id), json!({ "name": account.name })).await
    }
}
