use std::sync::Arc;

use postern_engine::AccountId;
use postern_engine::control::{Scope, Secret, Trust};

use super::{Directory, Key, Tenant};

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
        }
    }

    pub fn secret(&self) -> &Secret {
        match &self.credential {
            Credential::Key(key) => &key.secret,
            Credential::Session(session) => &session.secret,
        }
    }

    pub fn arn(&self) -> String {
        match &self.credential {
            Credential::Key(_) => self.policy_arn(),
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
        }
    }

    /// Receivers see this as the sender, so it does not give away a key's id.
    pub fn public_id(&self) -> String {
        match &self.credential {
            Credential::Key(_) => self.account().to_string(),
            Credential::Session(session) => format!("{}:{}", session.trust.id.simple(), session.name),
        }
    }

    pub fn note_use(&self, directory: &Directory) {
        if let Credential::Key(key) = &self.credential {
            directory.note_use(key);
        }
    }
}
