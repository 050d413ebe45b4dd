use std::sync::Arc;

use postern_engine::AccountId;
use postern_engine::control::{Scope, Secret, Trust};

use super::{Directory, Key, Tenant};
use crate::failure::Failure;

/// How far a signed request's date may be from this gateway's clock.
pub const SKEW_SECONDS: i64 = 15 * 60;

static UNLIMITED: Scope = Scope { actions: Vec::new(), prefixes: Vec::new(), regions: Vec::new() };

pub fn is_within_skew(signed_at: jiff::Timestamp) -> bool {
    (jiff::Timestamp::now().as_second() - signed_at.as_second()).abs() <= SKEW_SECONDS
}

/// A caller, once its signature has been checked against the credential's secret.
#[derive(Clone)]
pub struct Principal {
    pub tenant: Arc<Tenant>,
    pub credential: Credential,
}

#[derive(Clone)]
pub enum Credential {
    Key(Arc<Key>),
    Session(Arc<Session>),
    /// A bearer token of the account.
    Token,
}

/// Short-lived keys, traded for an outside issuer's token.
pub struct Session {
    pub trust: Arc<Trust>,
    pub name: String,
    pub secret: Secret,
}

pub fn role_arn(account: AccountId, trust: &Trust) -> String {
    format!("arn:aws:iam::{account}:role/{}", trust.name)
}

impl Principal {
    pub fn account(&self) -> AccountId {
        self.tenant.account.id
    }

    pub fn scope(&self) -> &Scope {
        match &self.credential {
            Credential::Key(key) => &key.record.scope,
            Credential::Session(session) => &session.trust.scope,
            Credential::Token => &UNLIMITED,
        }
    }

    pub fn secret(&self) -> Result<&str, Failure> {
        match &self.credential {
            Credential::Key(key) => Ok(key.secret.expose()),
            Credential::Session(session) => Ok(session.secret.expose()),
            Credential::Token => Err(Failure::UnknownKey),
        }
    }

    pub fn arn(&self) -> String {
        match &self.credential {
            Credential::Key(_) | Credential::Token => self.policy_arn(),
            Credential::Session(session) => {
                format!(
                    "arn:aws:sts::{}:assumed-role/{}/{}",
                    self.account(),
                    session.trust.name,
                    session.name
                )
            }
        }
    }

    /// How policies name the caller: a session goes by its role.
    pub fn policy_arn(&self) -> String {
        match &self.credential {
            Credential::Key(key) => format!("arn:aws:iam::{}:user/{}", self.account(), key.record.id),
            Credential::Session(session) => role_arn(self.account(), &session.trust),
            Credential::Token => format!("arn:aws:iam::{}:root", self.account()),
        }
    }

    /// Receivers see this as the sender, so it does not give away a key's id.
    pub fn public_id(&self) -> String {
        match &self.credential {
            Credential::Key(_) | Credential::Token => self.account().to_string(),
            Credential::Session(session) => format!("{}:{}", session.trust.id.simple(), session.name),
        }
    }

    pub fn note_use(&self, directory: &Directory) {
        if let Credential::Key(key) = &self.credential {
            directory.note_use(key);
        }
    }
}
