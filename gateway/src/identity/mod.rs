//! Who is calling, and what they may do.

mod action;
mod authorize;
mod directory;
mod issuer;
pub mod policy;
mod principal;
mod token;

pub use action::Action;
pub use authorize::{POLICY_NOTE, Resource, authorize, queue_arn};
pub use directory::{Directory, Key, Tenant};
pub use issuer::{IssuerError, Issuers, check_issuer_url};
pub use principal::{Credential, Principal, SKEW_SECONDS, Session, is_within_skew, role_arn};
pub use token::{Bearer, Role, Tokens};
