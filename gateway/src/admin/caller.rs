//! Who is calling the admin API, and which accounts they reach.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::StatusCode;
use http::request::Parts;
use postern_engine::AccountId;
use postern_engine::control::{Account, Control};

use super::problem::{Problem, Result};
use crate::failure::Failure;
use crate::gateway::Gateway;
use crate::identity::{Bearer, Role};

#[derive(Clone)]
pub struct Caller {
    pub gateway: Arc<Gateway>,
    pub bearer: Bearer,
}

impl FromRequestParts<()> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self> {
        parts
            .extensions
            .get()
            .cloned()
            .ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "The request needs a bearer token."))
    }
}

/// A caller with an operator's token.
pub struct Operator(pub Caller);

impl FromRequestParts<()> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self> {
        match Caller::from_request_parts(parts, &()).await? {
            caller if caller.bearer.role == Role::Operator => Ok(Self(caller)),
            _ => Err(Failure::Denied("Only an operator may do this.".into()).into()),
        }
    }
}

impl Caller {
    pub fn control(&self) -> &Control {
        &self.gateway.control
    }

    /// As the audit log names the caller.
    pub fn actor(&self) -> String {
        let role = if self.bearer.role == Role::Operator { "operator" } else { "account" };
        format!("{role}:{:.256}", self.bearer.subject)
    }

    /// An account's token is not told whether another account exists.
    pub async fn account(&self, id_or_name: &str) -> Result<Account> {
        let Role::Account(own) = self.bearer.role else {
            return Ok(self.control().account(id_or_name).await?);
        };
        if self.gateway.directory.named(id_or_name).is_none_or(|tenant| tenant.account.id != own) {
            return Err(Failure::Denied("This token reaches only its own account.".into()).into());
        }
        Ok(self.control().account(&own.to_string()).await?)
    }

    /// The account that a listing is narrowed to. An account's token is always narrowed to its own.
    pub async fn narrowed_to(&self, wanted: Option<&str>) -> Result<Option<AccountId>> {
        match (wanted, self.bearer.role) {
            (Some(wanted), _) => Ok(Some(self.account(wanted).await?.id)),
            (None, Role::Account(own)) => Ok(Some(own)),
            (None, Role::Operator) => Ok(None),
        }
    }
}
