//! Who is calling the admin API, and which accounts they reach.

use std::num::NonZeroU32;
use std::sync::{Arc, LazyLock};

use axum::extract::FromRequestParts;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use http::StatusCode;
use http::request::Parts;
use postern_engine::AccountId;
use postern_engine::control::{Account, Control, Scope};

use super::problem::{Problem, Result};
use crate::failure::{Failure, Fault};
use crate::gateway::Gateway;
use crate::identity::{Bearer, Credential, Key, Principal, Role, Tenant};
use crate::server::Request;

/// For calls that use the control database, which all accounts share.
static ACCOUNT_RATES: LazyLock<DefaultKeyedRateLimiter<AccountId>> = LazyLock::new(|| {
    RateLimiter::keyed(
        Quota::per_second(NonZeroU32::new(20).unwrap()).allow_burst(NonZeroU32::new(200).unwrap()),
    )
});

/// A request, whoever made it.
#[derive(Clone)]
pub struct Visit {
    pub gateway: Arc<Gateway>,
    pub request: Arc<Request>,
}

/// As an extractor, a caller that may manage its account.
#[derive(Clone)]
pub struct Caller {
    pub gateway: Arc<Gateway>,
    pub request: Arc<Request>,
    pub bearer: Bearer,
    /// Absent for an operator.
    pub tenant: Option<Arc<Tenant>>,
    /// The key that signed in to the console, whose limits hold there too.
    pub key: Option<Arc<Key>>,
}

/// A caller that may have signed in with a limited key.
pub struct AnyCaller(pub Caller);

/// A caller with an operator's token.
pub struct Operator(pub Caller);

pub fn unauthorized(reason: &str) -> Fault<Problem> {
    Problem::of(StatusCode::UNAUTHORIZED, reason)
}

pub async fn authenticate(Visit { gateway, request }: &Visit, token: &str) -> Result<Caller> {
    let refuse = |reason: &str| unauthorized(&format!("The token is refused: {reason}."));
    let bearer = gateway.bearer(token).await.map_err(|reason| refuse(&reason))?;
    let mut caller =
        Caller { gateway: gateway.clone(), request: request.clone(), bearer, tenant: None, key: None };
    if let Role::Account(account) = caller.bearer.role {
        let tenant = gateway.directory.find(|directory| directory.tenant(account)).await;
        let tenant = tenant.ok_or_else(|| refuse("its account does not exist"))?;
        tenant.require_active()?;
        if let Some(id) = &caller.bearer.key {
            let key = tenant.keys.iter().find(|key| key.record.id == *id && key.is_usable());
            caller.key = Some(key.ok_or_else(|| refuse("its key is disabled, expired or deleted"))?.clone());
        }
        caller.tenant = Some(tenant);
    }
    Ok(caller)
}

impl FromRequestParts<()> for Visit {
    type Rejection = Fault<Problem>;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self> {
        Ok(parts.extensions.get().cloned().expect("set before routing"))
    }
}

impl FromRequestParts<()> for AnyCaller {
    type Rejection = Fault<Problem>;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self> {
        parts.extensions.get::<Result<Caller>>().cloned().expect("set before routing").map(Self)
    }
}

impl FromRequestParts<()> for Caller {
    type Rejection = Fault<Problem>;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self> {
        let AnyCaller(caller) = AnyCaller::from_request_parts(parts, &()).await?;
        if !caller.manages_account() {
            return Err(
                Failure::Denied("A key with limits or an expiry cannot manage its account.".into()).into()
            );
        }
        caller.limit_rate()?;
        Ok(caller)
    }
}

impl FromRequestParts<()> for Operator {
    type Rejection = Fault<Problem>;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self> {
        match AnyCaller::from_request_parts(parts, &()).await?.0 {
            caller if caller.bearer.role == Role::Operator => Ok(Self(caller)),
            _ => Err(Failure::Denied("Only an operator may do this.".into()).into()),
        }
    }
}

impl Caller {
    pub fn control(&self) -> &Control {
        &self.gateway.control
    }

    /// Or a limited key could make itself one without limits.
    pub fn manages_account(&self) -> bool {
        self.key
            .as_ref()
            .is_none_or(|key| key.record.scope == Scope::default() && key.record.expires_at.is_none())
    }

    pub fn limit_rate(&self) -> Result<()> {
        let admitted =
            self.tenant.as_ref().is_none_or(|tenant| ACCOUNT_RATES.check_key(&tenant.account.id).is_ok());
        admitted.ok_or_else(|| Failure::Throttled("of 20 admin calls a second").into())
    }

    /// As the audit log names the caller.
    pub fn actor(&self) -> String {
        let role = if self.bearer.role == Role::Operator { "operator" } else { "account" };
        format!("{role}:{:.256}", self.bearer.subject)
    }

    /// An account's token is not told whether another account exists.
    fn own_tenant(&self, id_or_name: &str) -> Result<Option<&Arc<Tenant>>> {
        match &self.tenant {
            Some(own) if own.account.name != id_or_name && id_or_name.parse() != Ok(own.account.id) => {
                Err(Failure::Denied("This token reaches only its own account.".into()).into())
            }
            own => Ok(own.as_ref()),
        }
    }

    pub async fn account(&self, id_or_name: &str) -> Result<Account> {
        let own = self.own_tenant(id_or_name)?.map(|own| own.account.id.to_string());
        Ok(self.control().account(own.as_deref().unwrap_or(id_or_name)).await?)
    }

    /// Who the caller is to an account's queues. It needs no control database.
    pub async fn principal_in(&self, id_or_name: &str) -> Result<Principal> {
        let tenant = match self.own_tenant(id_or_name)? {
            Some(own) => Some(own.clone()),
            None => self.gateway.directory.find(|directory| directory.named(id_or_name)).await,
        };
        let tenant =
            tenant.ok_or_else(|| Problem::of(StatusCode::NOT_FOUND, "The account does not exist."))?;
        Ok(Principal { tenant, credential: self.key.clone().map_or(Credential::Token, Credential::Key) })
    }

    /// The account that a listing is narrowed to. An account's token is always narrowed to its own.
    pub async fn narrowed_to(&self, wanted: Option<&str>) -> Result<Option<AccountId>> {
        match wanted {
            Some(wanted) => Ok(Some(self.account(wanted).await?.id)),
            None => Ok(self.tenant.as_ref().map(|own| own.account.id)),
        }
    }
}
