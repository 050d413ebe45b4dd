//! The control database: accounts, their keys and trusts, data keys, usage and the audit log.

mod account;
mod audit;
mod cleanup;
mod credential;
mod data_key;
mod placement;
mod usage;

use std::sync::Arc;

pub use account::{Account, AccountState, Quotas};
pub use audit::AuditEntry;
pub use cleanup::CleanupProgress;
pub use credential::{AccessKey, NewKey, NewTrust, Permission, Scope, Secret, Trust};
pub use data_key::MasterKeys;
pub use placement::{Layout, RunningGateway};
use serde_json::Value;
pub use usage::{Usage, UsageAmounts, UsageFilter};

use crate::database::{Connector, Database, Session, schema};
use crate::{AccountId, DatabaseUrl, Keyring, Result};

const POOL_CONNECTIONS: usize = 4;

pub struct Control {
    database: Database,
    master_keys: MasterKeys,
    keyring: Arc<Keyring>,
}

/// An account with all that a gateway needs to authenticate its callers.
pub struct DirectoryEntry {
    pub account: Account,
    pub keys: Vec<(AccessKey, Secret)>,
    pub trusts: Vec<Trust>,
}

pub struct DirectoryChanges {
    pub revision: i64,
    pub entries: Vec<DirectoryEntry>,
}

impl Control {
    pub async fn open(url: &DatabaseUrl, master_keys: MasterKeys) -> Result<Self> {
        let connector = Connector::new(url)?;
        schema::prepare_control(&connector).await?;
        let database = Database::new(&connector, POOL_CONNECTIONS, crate::duration_histogram());
        let keyring = Arc::new(data_key::open_keyring(&database, &master_keys).await?);
        Ok(Self { database, master_keys, keyring })
    }

    pub fn keyring(&self) -> &Arc<Keyring> {
        &self.keyring
    }

    /// The accounts that changed after a revision, deleted ones included. Also keeps the keyring current.
    pub async fn changes_since(&self, known: i64) -> Result<DirectoryChanges> {
        let session = self.database.session().await?;
        let latest = "select revision, (select max(id) from data_key where active_from <= now()) from directory_revision";
        let row = session.one(latest, &[]).await?;
        let (revision, active) = (row.get(0), row.get(1));
        let mut entries = Vec::new();
        if revision == known {
            self.keyring.update(Default::default(), active);
            return Ok(DirectoryChanges { revision, entries });
        }
        // A lower revision means a restored backup, after which every account is read again.
        let after = if revision < known { 0 } else { known };
        let accounts = account::changed_after(&session, after).await?;
        let ids: Vec<_> = accounts.iter().map(|account| account.id).collect();
        let mut keys = credential::sealed_keys_of(&session, &ids).await?;
        let mut trusts = credential::trusts_of(&session, &ids).await?;
        self.keyring.update(data_key::unwrap_all(&session, &self.master_keys).await?, active);
        for account in accounts {
            let keys = keys.remove(&account.id).unwrap_or_default().into_iter();
            let keys = keys.filter_map(|(key, sealed)| self.open_secret(account.id, key, sealed)).collect();
            entries.push(DirectoryEntry {
                keys,
                trusts: trusts.remove(&account.id).unwrap_or_default(),
                account,
            });
        }
        Ok(DirectoryChanges { revision, entries })
    }

    /// Starts an administrative change. They run one at a time, each under the next revision.
    async fn begin_change(&self) -> Result<Change> {
        let transaction = self.database.transaction().await?;
        let next = "update directory_revision set revision = revision + 1 returning revision";
        let revision = transaction.one(next, &[]).await?.get(0);
        Ok(Change { transaction, revision })
    }
}

struct Change {
    transaction: Session,
    revision: i64,
}

impl Change {
    /// Commits, with an entry in the audit log, and has gateways read the account again.
    async fn commit(
        self,
        actor: &str,
        action: &str,
        account: Option<AccountId>,
        detail: Value,
    ) -> Result<()> {
        let record = "with marked as (update account set revision = $5 where id = $3)
                      insert into audit_entry (actor, action, account_id, detail) values ($1, $2, $3, $4)";
        self.transaction.query(record, &[&actor, &action, &account, &detail, &self.revision]).await?;
        self.transaction.commit().await
    }
}

/// Text from a caller, which must fit and hold no control characters.
pub fn check_text(field: &str, text: &str, lengths: std::ops::RangeInclusive<usize>) -> Result<()> {
    if lengths.contains(&text.len()) && !text.chars().any(char::is_control) {
        return Ok(());
    }
    let (least, most) = lengths.into_inner();
    Err(crate::Error::in_field(
        field,
        format!("it must be {least} to {most} bytes of text, with no control characters"),
    ))
}
