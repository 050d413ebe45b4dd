//! Data keys, wrapped once under each master key that is in use.

use std::collections::BTreeMap;

use serde_json::json;

use super::Control;
use crate::database::{Database, Session};
use crate::keyring::{HEADER_LEN, KeyBytes};
use crate::{AccountId, Error, Keyring, MasterKey, Result};

/// Gateways read a new data key within a second; one that is cut off gets this long.
const ACTIVATION_SECONDS: f64 = 60.0;

#[derive(Clone)]
pub struct MasterKeys {
    pub current: MasterKey,
    /// Accepted as well, during a rotation.
    pub others: Vec<MasterKey>,
}

impl MasterKeys {
    pub fn all(&self) -> impl Iterator<Item = &MasterKey> {
        [&self.current].into_iter().chain(&self.others)
    }
}

/// The data keys that these master keys can unwrap.
pub(super) async fn unwrap_all(session: &Session, masters: &MasterKeys) -> Result<BTreeMap<i16, KeyBytes>> {
    let rows = session.query("select data_key_id, master_key_id, wrapped from data_key_wrap", &[]).await?;
    let unwrap = |row: &tokio_postgres::Row| {
        let master = masters.all().find(|master| master.id() == row.get::<_, &str>(1))?;
        Some((row.get(0), master.unwrap(row.get(0), row.get(2))?))
    };
    Ok(rows.iter().filter_map(unwrap).collect())
}

async fn wrap(session: &Session, master: &MasterKey, id: i16, key: &KeyBytes) -> Result<()> {
    let insert = "insert into data_key_wrap values ($1, $2, $3) on conflict do nothing";
    session.query(insert, &[&id, &master.id(), &master.wrap(id, key)]).await.map(drop)
}

async fn add_data_key(session: &Session, master: &MasterKey, after_seconds: f64) -> Result<()> {
    let insert = "insert into data_key select coalesce(max(id), 0) + 1, now() + make_interval(secs => $1) from data_key
                  returning id";
    let id = session.one(insert, &[&after_seconds]).await?.get(0);
    wrap(session, master, id, &rand::random()).await
}

/// Makes the first data key if there is none, and wraps them all under the current master key.
pub(super) async fn open_keyring(database: &Database, masters: &MasterKeys) -> Result<Keyring> {
    let transaction = database.transaction().await?;
    transaction.query("select from directory_revision for update", &[]).await?;
    if transaction.query("select from data_key limit 1", &[]).await?.is_empty() {
        add_data_key(&transaction, &masters.current, 0.0).await?;
    }
    let keys = unwrap_all(&transaction, masters).await?;
    let survey = "select count(*), max(id) filter (where active_from <= now()),
                         (select string_agg(distinct master_key_id, ' or ') from data_key_wrap) from data_key";
    let row = transaction.one(survey, &[]).await?;
    if keys.len() as i64 != row.get::<_, i64>(0) {
        return Err(Error::Misconfigured(format!(
            "the master key is wrong: this database was encrypted under the key with id {}, and the one given has id {}",
            row.get::<_, &str>(2),
            masters.current.id()
        )));
    }
    for (id, key) in &keys {
        wrap(&transaction, &masters.current, *id, key).await?;
    }
    transaction.commit().await?;
    Keyring::new(keys, row.get::<_, Option<i16>>(1).unwrap_or(1))
}

impl Control {
    /// The same on every gateway. The first to ask makes it.
    pub async fn shared_secret(&self, name: &str, make: impl Fn() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        loop {
            if let Some(row) = self
                .database
                .query("select sealed from installation_secret where name = $1", &[&name])
                .await?
                .pop()
            {
                let opened =
                    self.keyring.open(AccountId(0), &mut row.get::<_, Vec<u8>>(0)).map(<[u8]>::to_vec);
                return opened.map_err(|_| Error::Misconfigured(format!("the {name} cannot be decrypted")));
            }
            let mut sealed = [vec![0; HEADER_LEN], make()?].concat();
            self.keyring.seal(AccountId(0), &mut sealed);
            self.database
                .write(
                    "insert into installation_secret values ($1, $2) on conflict do nothing",
                    &[&name, &sealed],
                )
                .await?;
        }
    }

    /// Ends a rotation: no master key but this gateway's current one opens the database any more, and
    /// new data goes under a data key that the others never wrapped. Returns the ids of the retired keys.
    pub async fn retire_master_keys(&self, actor: &str) -> Result<Vec<String>> {
        let current = &self.master_keys.current;
        let change = self.begin_change().await?;
        let keys = unwrap_all(&change.transaction, &self.master_keys).await?;
        if keys.len() != change.transaction.query("select from data_key", &[]).await?.len() {
            return Err(Error::Conflict(
                "this gateway's master key has itself been retired; restart it with the new one".into(),
            ));
        }
        for (id, key) in &keys {
            wrap(&change.transaction, current, *id, key).await?;
        }
        let delete =
            "with gone as (delete from data_key_wrap where master_key_id <> $1 returning master_key_id)
                      select distinct master_key_id from gone";
        let retired: Vec<String> =
            change.transaction.query(delete, &[&current.id()]).await?.iter().map(|row| row.get(0)).collect();
        if !retired.is_empty() {
            add_data_key(&change.transaction, current, ACTIVATION_SECONDS).await?;
        }
        change
            .commit(actor, "master_key.retire", None, json!({ "current": current.id(), "retired": retired }))
            .await?;
        Ok(retired)
    }
}
