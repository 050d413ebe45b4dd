//! What SNS and MNS topics share: choosing the subscribers of a message, fanning it out, and relaying what
//! cannot commit with its publish. A subscription is served in the dialect of the protocol that made it.

mod dialect;
mod fan_out;
mod publication;
mod push;
mod relay;
mod routes;
mod signer;

pub use dialect::{APPROVED_NOTE, BASE_URL_NOTE, Dialect, PROTECTED_NOTE, Retry, base_url};
pub use fan_out::subscription_terms;
pub use publication::{Notice, Publication};
pub use push::{check_url, without_password};
pub use relay::Relay;
pub use routes::{Facts, Routes};
pub use signer::{Hash, Signer};
