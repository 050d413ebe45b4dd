//! Every account and key, in memory. Requests never wait for the control database, except briefly for a
//! key or account that may be new, and known keys keep working while it is down.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use postern_engine::control::{AccessKey, Account, AccountState, Control, DirectoryEntry, Secret, Trust};
use postern_engine::{AccountId, Error, Result};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Credential, Principal};
use crate::aws::SigningKeys;
use crate::failure::Failure;
use crate::metrics::RequestMetrics;
use crate::server::Budget;

const REFRESH_EVERY: Duration = Duration::from_millis(400);
/// However many unknown keys arrive, the control database is asked no more often than this.
const SHORTEST_GAP: Duration = Duration::from_millis(50);
const WAIT_FOR_NEW_KEY: Duration = Duration::from_millis(300);
/// Longer than for a key, since the caller is known by then.
const WAIT_FOR_NEW_ACCOUNT: Duration = Duration::from_secs(5);
const MOST_ABSENT_ACCOUNTS: usize = 10_000;
const USE_NOTED_EVERY_SECONDS: i64 = 60;
const BODY_BUDGET: usize = 192 << 20;

/// An account as it was last read.
pub struct Tenant {
    pub account: Account,
    pub keys: Vec<Arc<Key>>,
    pub trusts: Vec<Arc<Trust>>,
    pub body_budget: Arc<Budget>,
    pub metrics: Arc<RequestMetrics>,
    /// Fires when anything about the account changes.
    pub replaced: CancellationToken,
}

impl Tenant {
    pub fn require_active(&self) -> Result<(), Failure> {
        (self.account.state == AccountState::Active).ok_or(Failure::Suspended)
    }
}

pub struct Key {
    pub record: AccessKey,
    pub secret: Secret,
    pub signing_keys: SigningKeys,
    use_noted_at: AtomicI64,
}

impl Key {
    pub fn is_usable(&self) -> bool {
        !self.record.disabled && self.record.expires_at.is_none_or(|at| Timestamp::now() < at)
    }
}

#[derive(Default)]
struct Index {
    by_id: HashMap<AccountId, Arc<Tenant>>,
    by_name: HashMap<String, Arc<Tenant>>,
    by_key: HashMap<String, (Arc<Tenant>, Arc<Key>)>,
    /// So that a subscription to one holds up no publish while the control database is down.
    deleted: HashSet<AccountId>,
}

impl Index {
    fn replace(&mut self, DirectoryEntry { account, keys, trusts }: DirectoryEntry) {
        let old = self.by_id.remove(&account.id);
        if let Some(old) = &old {
            // The name may have passed to a new account already.
            if self.by_name.get(&old.account.name).is_some_and(|named| named.account.id == account.id) {
                self.by_name.remove(&old.account.name);
            }
            old.keys.iter().for_each(|key| _ = self.by_key.remove(&key.record.id));
            old.replaced.cancel();
        }
        if account.state == AccountState::Deleted {
            self.deleted.insert(account.id);
            return;
        }
        let key = |(record, secret)| Key {
            record,
            secret,
            signing_keys: SigningKeys::default(),
            use_noted_at: 0.into(),
        };
        let tenant = Arc::new(Tenant {
            account,
            keys: keys.into_iter().map(key).map(Arc::new).collect(),
            trusts: trusts.into_iter().map(Arc::new).collect(),
            metrics: old.as_ref().map_or_default(|old| old.metrics.clone()),
            body_budget: old.map_or_else(|| Budget::new(BODY_BUDGET), |old| old.body_budget.clone()),
            replaced: CancellationToken::new(),
        });
        self.by_key
            .extend(tenant.keys.iter().map(|key| (key.record.id.clone(), (tenant.clone(), key.clone()))));
        self.by_name.insert(tenant.account.name.clone(), tenant.clone());
        self.by_id.insert(tenant.account.id, tenant);
    }
}

#[derive(Default)]
pub struct Directory {
    index: RwLock<Index>,
    revision: tokio::sync::Mutex<i64>,
    wanted: Notify,
    /// When the last refresh that has ended, well or badly, began.
    refreshed: watch::Sender<Option<Instant>>,
    read_at: Mutex<Option<Instant>>,
    used_keys: Mutex<Vec<String>>,
    /// Ids that a refresh did not find, so that each is waited for only once.
    absent: Mutex<HashSet<AccountId>>,
}

impl Directory {
    pub async fn refresh(&self, control: &Control) -> Result<()> {
        let mut revision = self.revision.lock().await;
        let began = Instant::now();
        let result = control.changes_since(*revision).await.map(|changes| {
            let mut index = self.index.write();
            if changes.revision < *revision {
                std::mem::take(&mut *index).by_id.values().for_each(|tenant| tenant.replaced.cancel());
            }
            changes.entries.into_iter().for_each(|entry| index.replace(entry));
            *revision = changes.revision;
            *self.read_at.lock() = Some(began);
        });
        self.refreshed.send_replace(Some(began));
        result
    }

    pub fn age(&self) -> Duration {
        self.read_at.lock().map_or(Duration::ZERO, |at| at.elapsed())
    }

    pub async fn follow(&self, control: &Control) {
        let mut was_up = true;
        loop {
            sleep(SHORTEST_GAP).await;
            _ = timeout(REFRESH_EVERY, self.wanted.notified()).await;
            let result = self.refresh(control).await;
            match &result {
                Err(error) if was_up => {
                    tracing::warn!(%error, "the control database is down; known keys keep working")
                }
                Ok(()) if !was_up => tracing::info!("the control database is back"),
                _ => {}
            }
            was_up = result.is_ok();
        }
    }

    /// Looks again after the next refresh if nothing is found, so that what was just made through one
    /// gateway works at once on all.
    pub async fn find<T>(&self, look: impl Fn(&Self) -> Option<T>) -> Option<T> {
        if let Some(found) = look(self) {
            return Some(found);
        }
        Box::pin(self.catch_up(WAIT_FOR_NEW_KEY)).await;
        look(self)
    }

    /// Returns whether every change made before this call has been read.
    async fn catch_up(&self, within: Duration) -> bool {
        let (missed, mut refreshed) = (Instant::now(), self.refreshed.subscribe());
        self.wanted.notify_one();
        _ = timeout(within, refreshed.wait_for(|began| *began >= Some(missed))).await;
        *self.read_at.lock() >= Some(missed)
    }

    /// The owner of a queue or topic, unless it is suspended or does not exist. One that this gateway has not
    /// heard of may be new, and taking it for missing would drop its messages.
    pub async fn active_owner(&self, account: AccountId) -> Result<Option<Arc<Tenant>>> {
        let mut tenant = self.tenant(account);
        let is_gone = || self.index.read().deleted.contains(&account);
        if tenant.is_none() && !is_gone() && !self.absent.lock().contains(&account) {
            if !Box::pin(self.catch_up(WAIT_FOR_NEW_ACCOUNT)).await {
                return Err(Error::Unavailable(format!("cannot tell whether account {account} exists")));
            }
            tenant = self.tenant(account);
            let mut absent = self.absent.lock();
            if absent.len() >= MOST_ABSENT_ACCOUNTS {
                absent.clear();
            }
            absent.extend(tenant.is_none().then_some(account));
        }
        Ok(tenant.filter(|tenant| tenant.require_active().is_ok()))
    }

    pub fn tenant(&self, account: AccountId) -> Option<Arc<Tenant>> {
        self.index.read().by_id.get(&account).cloned()
    }

    pub fn any(&self, test: impl Fn(&Tenant) -> bool) -> bool {
        self.index.read().by_id.values().any(|tenant| test(tenant))
    }

    pub fn named(&self, id_or_name: &str) -> Option<Arc<Tenant>> {
        match id_or_name.parse() {
            Ok(id) => self.tenant(id),
            Err(_) => self.index.read().by_name.get(id_or_name).cloned(),
        }
    }

    /// The caller that this key stands for. Its signature has yet to be checked.
    pub async fn key_holder(&self, key_id: &str) -> Result<Principal, Failure> {
        let found = self.find(|this| this.index.read().by_key.get(key_id).cloned()).await;
        let (tenant, key) = found.filter(|(_, key)| key.is_usable()).ok_or(Failure::UnknownKey)?;
        Ok(Principal { tenant, credential: Credential::Key(key) })
    }

    /// The caller's account as it is now, if the caller may still use it.
    pub fn reconfirm(&self, principal: &Principal) -> Result<Arc<Tenant>, Failure> {
        let still_holds = |tenant: &Arc<Tenant>| match &principal.credential {
            Credential::Key(old) => {
                tenant.keys.iter().any(|key| key.record.id == old.record.id && key.is_usable())
            }
            Credential::Session(session) => tenant.trusts.iter().any(|trust| trust.id == session.trust.id),
            Credential::Token => true,
        };
        let tenant = self.tenant(principal.account()).filter(still_holds).ok_or(Failure::UnknownKey)?;
        tenant.require_active()?;
        Ok(tenant)
    }

    pub(super) fn note_use(&self, key: &Key) {
        let now = Timestamp::now().as_second();
        if now - key.use_noted_at.load(Relaxed) >= USE_NOTED_EVERY_SECONDS {
            key.use_noted_at.store(now, Relaxed);
            self.used_keys.lock().push(key.record.id.clone());
        }
    }

    /// If this fails, a key that is still in use is noted again within a minute.
    pub async fn save_key_use(&self, control: &Control) {
        let used = std::mem::take(&mut *self.used_keys.lock());
        if !used.is_empty() {
            _ = control.note_keys_used(&used).await;
        }
    }
}
