//! Postern's queues and accounts, stored in PostgreSQL.
//!
//! [`control::Control`] is the control database: accounts, keys and their history. A [`Cell`] is one of a
//! region's databases and everything that runs against it. Nothing here knows HTTP or a vendor.

mod cell;
mod commit;
pub mod control;
mod database;
mod error;
mod health;
pub mod heavy;
mod keyring;
mod metrics;
mod notes;
mod queue;
mod stream;
mod tenant;
mod time;
mod topic;
mod upkeep;

pub use cell::{Cell, CellConfig};
pub use database::DatabaseUrl;
pub use error::{Error, Result};
pub use health::{DatabaseHealth, Gauge, Holdings};
pub use keyring::{Keyring, MasterKey};
pub use metrics::{duration_histogram, register_metrics};
pub use notes::Notes;
pub use queue::*;
pub use stream::*;
pub use tenant::{AccountId, Demand, Owner, Remaining, SharedDemand};
pub use time::Time;
pub use topic::*;
