//! Access keys, and trust in outside issuers.

use std::collections::HashMap;
use std::fmt;

use base64::prelude::*;
use jiff::Timestamp;
use postgres_types::Json;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_postgres::Row;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{Change, Control, check_text};
use crate::database::Session;
use crate::keyring::HEADER_LEN;
use crate::{AccountId, Error, Result};

const MOST_KEYS: i64 = 100;
const MOST_TRUSTS: i64 = 100;
const MOST_SCOPE_ITEMS: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    Send,
    Consume,
    Read,
    Manage,
}

/// What a credential may do. An empty list sets no limit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scope {
    pub actions: Vec<Permission>,
    /// Of the names of queues.
    pub prefixes: Vec<String>,
    pub regions: Vec<String>,
}

impl Scope {
    fn check(&self) -> Result<()> {
        if self.actions.len().max(self.prefixes.len()).max(self.regions.len()) > MOST_SCOPE_ITEMS {
            return Err(Error::Invalid(format!(
                "each list of a scope holds at most {MOST_SCOPE_ITEMS} items"
            )));
        }
        self.prefixes.iter().try_for_each(|prefix| check_text("scope.prefixes", prefix, 1..=256))?;
        self.regions.iter().try_for_each(|region| check_text("scope.regions", region, 1..=256))
    }
}

/// Base64 of 32 bytes, so that it serves both SDKs that sign with the text and those that decode it.
#[derive(Clone, PartialEq)]
pub struct Secret(String);

impl Secret {
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(BASE64_STANDARD.encode(bytes))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret")
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AccessKey {
    pub id: String,
    pub description: String,
    pub scope: Scope,
    pub disabled: bool,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// To the minute.
    pub last_used_at: Option<Timestamp>,
}

impl AccessKey {
    /// Twenty characters of the form that SDKs and secret scanners expect.
    pub fn generate_id(prefix: &str) -> String {
        const ALPHABET: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
        let random = (prefix.len()..20).map(|_| char::from(ALPHABET[rand::random_range(0..ALPHABET.len())]));
        prefix.chars().chain(random).collect()
    }
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewKey {
    pub description: String,
    pub scope: Scope,
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTrust {
    /// The role name that callers ask for.
    pub name: String,
    pub issuer: String,
    pub audience: String,
    /// `*` stands for any run of characters, and `?` for one.
    pub subject: String,
    #[serde(default)]
    pub scope: Scope,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Trust {
    /// Sessions name this, so that they end with the trust even if its name is used again.
    #[schema(value_type = String)]
    pub id: Uuid,
    pub name: String,
    pub issuer: String,
    pub audience: String,
    pub subject: String,
    pub scope: Scope,
    pub created_at: Timestamp,
}

macro_rules! key_columns {
    () => {
        "account_id, id, description, scope, disabled, created_at, expires_at, last_used_at, sealed_secret"
    };
}

fn read_key(row: &Row) -> AccessKey {
    AccessKey {
        id: row.get("id"),
        description: row.get("description"),
        scope: row.get::<_, Json<_>>("scope").0,
        disabled: row.get("disabled"),
        created_at: row.get("created_at"),
        expires_at: row.get("expires_at"),
        last_used_at: row.get("last_used_at"),
    }
}

macro_rules! trust_columns {
    () => {
        "account_id, id, name, issuer, audience, subject, scope, created_at"
    };
}

fn read_trust(row: &Row) -> Trust {
    Trust {
        id: row.get("id"),
        name: row.get("name"),
        issuer: row.get("issuer"),
        audience: row.get("audience"),
        subject: row.get("subject"),
        scope: row.get::<_, Json<_>>("scope").0,
        created_at: row.get("created_at"),
    }
}

fn by_account<T>(rows: Vec<Row>, read: impl Fn(&Row) -> T) -> HashMap<AccountId, Vec<T>> {
    let mut all: HashMap<_, Vec<_>> = HashMap::new();
    rows.iter().for_each(|row| all.entry(row.get("account_id")).or_default().push(read(row)));
    all
}

type SealedKey = (AccessKey, Vec<u8>);

pub(super) async fn sealed_keys_of(
    session: &Session,
    ids: &[AccountId],
) -> Result<HashMap<AccountId, Vec<SealedKey>>> {
    let statement = concat!(
        "select ",
        key_columns!(),
        " from access_key where account_id = any ($1) order by created_at"
    );
    Ok(by_account(session.query(statement, &[&ids]).await?, |row| (read_key(row), row.get("sealed_secret"))))
}

pub(super) async fn trusts_of(
    session: &Session,
    ids: &[AccountId],
) -> Result<HashMap<AccountId, Vec<Trust>>> {
    let statement =
        concat!("select ", trust_columns!(), " from trust where account_id = any ($1) order by name");
    Ok(by_account(session.query(statement, &[&ids]).await?, read_trust))
}

fn no_such_key() -> Error {
    Error::NotFound("the account has no such key".into())
}

impl Control {
    pub(super) fn open_secret(
        &self,
        account: AccountId,
        key: AccessKey,
        mut sealed: Vec<u8>,
    ) -> Option<(AccessKey, Secret)> {
        let bytes = self.keyring.open(account, &mut sealed).ok().and_then(|bytes| bytes.try_into().ok());
        if bytes.is_none() {
            tracing::error!(
                key = key.id,
                "a key's secret cannot be decrypted with this gateway's master keys"
            );
        }
        Some((key, Secret::from_bytes(bytes?)))
    }

    pub(super) async fn insert_key(
        &self,
        change: &mut Change,
        account: AccountId,
        new: &NewKey,
    ) -> Result<(AccessKey, Secret)> {
        let bytes: [u8; 32] = rand::random();
        let mut sealed = [&[0; HEADER_LEN][..], &bytes].concat();
        self.keyring.seal(account, &mut sealed);
        let insert = concat!(
            "insert into access_key (id, account_id, sealed_secret, description, scope, expires_at)
             select $1, $2, $3, $4, $5, $6 where (select count(*) from access_key where account_id = $2) < $7
             returning ",
            key_columns!()
        );
        let id = AccessKey::generate_id("PSTK");
        let params: crate::database::Params =
            &[&id, &account, &sealed, &new.description, &Json(&new.scope), &new.expires_at, &MOST_KEYS];
        let row = change.transaction.optional(insert, params).await?;
        let row = row.ok_or_else(|| {
            Error::Conflict(format!("an account has at most {MOST_KEYS} keys; delete one first"))
        })?;
        Ok((read_key(&row), Secret::from_bytes(bytes)))
    }

    pub async fn create_key(
        &self,
        actor: &str,
        account: AccountId,
        new: &NewKey,
    ) -> Result<(AccessKey, Secret)> {
        check_text("description", &new.description, 0..=256)?;
        new.scope.check()?;
        if new.expires_at.is_some_and(|at| at <= Timestamp::now()) {
            return Err(Error::in_field("expires_at", "it must be in the future"));
        }
        let mut change = self.begin_change().await?;
        change.account(account).await?;
        let (key, secret) = self.insert_key(&mut change, account, new).await?;
        change.commit(actor, "key.create", Some(account), json!(key)).await?;
        Ok((key, secret))
    }

    /// Oldest first.
    pub async fn keys(&self, account: AccountId) -> Result<Vec<AccessKey>> {
        let keys = sealed_keys_of(&self.database.session().await?, &[account]).await?;
        Ok(keys.into_values().flatten().map(|(key, _)| key).collect())
    }

    pub async fn set_key_disabled(
        &self,
        actor: &str,
        account: AccountId,
        id: &str,
        disabled: bool,
    ) -> Result<AccessKey> {
        check_text("id", id, 1..=128)?;
        let change = self.begin_change().await?;
        let update = concat!(
            "update access_key set disabled = $3 where account_id = $1 and id = $2 returning ",
            key_columns!()
        );
        let row = change
            .transaction
            .optional(update, &[&account, &id, &disabled])
            .await?
            .ok_or_else(no_such_key)?;
        let action = if disabled { "key.disable" } else { "key.enable" };
        change.commit(actor, action, Some(account), json!({ "id": id })).await?;
        Ok(read_key(&row))
    }

    pub async fn delete_key(&self, actor: &str, account: AccountId, id: &str) -> Result<()> {
        check_text("id", id, 1..=128)?;
        let change = self.begin_change().await?;
        let delete = "delete from access_key where account_id = $1 and id = $2 returning id";
        change.transaction.optional(delete, &[&account, &id]).await?.ok_or_else(no_such_key)?;
        change.commit(actor, "key.delete", Some(account), json!({ "id": id })).await
    }

    pub async fn note_keys_used(&self, ids: &[String]) -> Result<()> {
        let update = "update access_key set last_used_at = now()
                      where id in (select id from access_key where id = any ($1) for update skip locked)";
        self.database.query(update, &[&ids]).await.map(drop)
    }

    pub async fn create_trust(&self, actor: &str, account: AccountId, new: &NewTrust) -> Result<Trust> {
        let NewTrust { name, issuer, audience, subject, scope } = new;
        let is_name_char = |c: char| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c);
        if !(1..=64).contains(&name.len())
            || !name.chars().all(is_name_char)
            || name.chars().all(|c| c == '.')
        {
            return Err(Error::in_field("name", "it must be 1 to 64 letters, digits and _+=,.@-"));
        }
        check_text("issuer", issuer, 1..=512)?;
        check_text("audience", audience, 1..=512)?;
        check_text("subject", subject, 1..=512)?;
        if subject.chars().all(|c| "*?".contains(c)) {
            return Err(Error::in_field(
                "subject",
                "it must not be only wildcards, or anyone with a token from the issuer would pass",
            ));
        }
        scope.check()?;

        let mut change = self.begin_change().await?;
        change.account(account).await?;
        let insert = concat!(
            "insert into trust (id, account_id, name, issuer, audience, subject, scope)
             select $1, $2, $3, $4, $5, $6, $7 where (select count(*) from trust where account_id = $2) < $8
             on conflict do nothing returning ",
            trust_columns!()
        );
        let params: crate::database::Params =
            &[&Uuid::new_v4(), &account, name, issuer, audience, subject, &Json(scope), &MOST_TRUSTS];
        let taken = || {
            Error::Conflict(format!("the account already has a trust named {name}, or {MOST_TRUSTS} trusts"))
        };
        let trust = read_trust(&change.transaction.optional(insert, params).await?.ok_or_else(taken)?);
        change.commit(actor, "trust.create", Some(account), json!(trust)).await?;
        Ok(trust)
    }

    pub async fn trusts(&self, account: AccountId) -> Result<Vec<Trust>> {
        Ok(trusts_of(&self.database.session().await?, &[account]).await?.into_values().flatten().collect())
    }

    pub async fn delete_trust(&self, actor: &str, account: AccountId, name: &str) -> Result<()> {
        check_text("name", name, 1..=64)?;
        let change = self.begin_change().await?;
        let delete = "delete from trust where account_id = $1 and name = $2 returning id";
        let deleted = change.transaction.optional(delete, &[&account, &name]).await?;
        deleted.ok_or(Error::NotFound("the account has no such trust".into()))?;
        change.commit(actor, "trust.delete", Some(account), json!({ "name": name })).await
    }
}
