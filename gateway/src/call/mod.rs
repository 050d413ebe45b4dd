//! An authenticated call in a region. Every protocol reaches the engine through here, so authorization,
//! quotas, metering and suspension are each applied in one place.

mod manage;
mod messages;
mod outcomes;
mod retry;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use messages::ReceiveOptions;
pub use outcomes::{merge_outcomes, split_outcomes};
use postern_engine::{AccountId, Cell, Error, Kind, Owner, Queue};
pub use retry::until_current;
use tokio::time::Instant;

use crate::failure::{Failure, Fault};
use crate::gateway::Gateway;
use crate::identity::{Action, Principal, QueueName, Resource, Tenant, authorize};
use crate::quota::Tenancy;
use crate::region::{Region, Site};
use crate::server::{Budget, Request};

pub struct Call<'a> {
    pub gateway: &'a Gateway,
    pub region: &'a Region,
    pub request: &'a Request,
    pub principal: Principal,
    /// Where the caller's own account lives.
    site: &'a Site,
    tenancy: Arc<Tenancy>,
    started: Instant,
    /// A send that is repeated because its queue changed is charged once.
    charged: AtomicBool,
    condition_keys: OnceLock<Vec<(&'static str, String)>>,
}

pub fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

impl<'a> Call<'a> {
    /// Counts the request against its caller's quota.
    pub fn admit(
        gateway: &'a Gateway,
        region: &'a Region,
        request: &'a Request,
        principal: Principal,
    ) -> Result<Self, Failure> {
        _ = request.tenant.set(principal.tenant.clone());
        principal.tenant.require_active()?;
        principal.note_use(&gateway.directory);
        let site = region.site_of(&principal.tenant)?;
        let tenancy = site.tenancies.of(principal.account());
        tenancy.admit_requests(&principal.tenant.account.quotas, 1)?;
        Ok(Self {
            gateway,
            region,
            request,
            principal,
            site,
            tenancy,
            started: Instant::now(),
            charged: AtomicBool::new(false),
            condition_keys: OnceLock::new(),
        })
    }

    /// The cell of the caller's own account. A queue names its own.
    pub fn home(&self) -> &Arc<Cell> {
        &self.site.cell
    }

    pub fn owner(&self) -> Owner {
        self.principal.tenant.account.owner()
    }

    pub fn own_queue<'n>(&self, name: &'n str) -> QueueName<'n> {
        self.own(Kind::QUEUE, name)
    }

    pub fn own<'n>(&self, kind: Kind, name: &'n str) -> QueueName<'n> {
        QueueName { account: self.principal.account(), kind, name }
    }

    pub fn body_budgets(&self) -> [&Arc<Budget>; 2] {
        self.gateway.body_budgets(&self.principal.tenant)
    }

    pub fn base_url(&self) -> String {
        self.gateway.base_url(self.request, self.region)
    }

    /// What policies may ask about this call's parameters. The names are in lower case.
    pub fn set_condition_keys(&self, keys: Vec<(&'static str, String)>) {
        _ = self.condition_keys.set(keys);
    }

    /// `queue` is the one that `target` names, if it exists.
    pub fn authorize(
        &self,
        action: Action,
        target: Option<QueueName>,
        queue: Option<&Queue>,
    ) -> Result<(), Failure> {
        _ = self.request.trace.action.set(action.name());
        authorize(
            &self.principal,
            action,
            &Resource {
                region: &self.region.name,
                target,
                queue,
                keys: self.condition_keys.get().map_or(&[], Vec::as_slice),
            },
            self.request,
        )
    }

    /// Finds the queue, authorizes the action, and runs `work` on it, again if the queue changes meanwhile.
    ///
    /// Only actions on messages start from the cached queue, since their batch checks its version. If one
    /// is refused before that, the refusal stands only if the queue has not changed.
    pub async fn on_queue<T, E, F: Future<Output = Result<T, Fault<E>>>>(
        &self,
        action: Action,
        target: QueueName<'_>,
        work: impl Fn(Arc<Queue>) -> F,
    ) -> Result<T, Fault<E>> {
        let use_cache = &AtomicBool::new(action.is_on_messages());
        until_current(|| async {
            let owner = self.tenant_of(target.account).filter(|_| use_cache.swap(false, Relaxed));
            let cached = owner.and_then(|owner| {
                self.region.site_of(&owner).ok()?.cell.cached_queue(
                    owner.account.owner(),
                    target.kind,
                    target.name,
                )
            });
            let (from_cache, queue) = match cached {
                Some(queue) => (true, queue),
                None => (false, Box::pin(self.find_queue(action, target)).await?),
            };
            let result = match self.authorize(action, Some(target), Some(&queue)) {
                Ok(()) => work(queue.clone()).await,
                Err(refusal) => Err(refusal.into()),
            };
            let is_refused = matches!(result, Err(Fault::Protocol(_) | Fault::Common(Failure::Denied(_))));
            if from_cache
                && is_refused
                && !Box::pin(self.find_queue(action, target)).await?.is_same_version(&queue)
            {
                return Err(Error::Stale.into());
            }
            result
        })
        .await
    }

    /// Whoever may not use a name is not told whether its queue exists.
    async fn find_queue(&self, action: Action, target: QueueName<'_>) -> Result<Arc<Queue>, Failure> {
        let tenant = match self.tenant_of(target.account) {
            None => self.gateway.directory.active_owner(target.account).await?,
            known => known,
        };
        let found = match tenant {
            Some(tenant) => {
                self.region
                    .site_of(&tenant)?
                    .cell
                    .queue(tenant.account.owner(), target.kind, target.name)
                    .await
            }
            None => Err(Error::Missing(target.kind)),
        };
        if matches!(found, Err(Error::Missing(_))) {
            self.authorize(action, Some(target), None)?;
        }
        Ok(found?)
    }

    /// A suspended account's queues are closed to other accounts too.
    fn tenant_of(&self, account: AccountId) -> Option<Arc<Tenant>> {
        if account == self.principal.account() {
            return Some(self.principal.tenant.clone());
        }
        self.gateway.directory.tenant(account).filter(|tenant| tenant.require_active().is_ok())
    }

    /// For a request that does the work of many.
    pub fn count_more_requests(&self, count: usize) -> Result<(), Failure> {
        self.tenancy.admit_requests(&self.principal.tenant.account.quotas, count as u64)
    }
}
