use crate::Kind;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each protocol maps these to its wire errors in one table.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The call had no effect.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// The transaction was rolled back because of what it did, and may succeed in smaller parts.
    #[error("the database refused the call: {0}")]
    Aborted(String),
    /// The call may or may not have been committed.
    #[error("the database did not answer: {0}")]
    OutcomeUnknown(String),
    /// No retry helps: the operator must change something.
    #[error("{0}")]
    Misconfigured(String),
    #[error("too many calls are waiting for the database")]
    Overloaded,
    /// The queue has changed since it was looked up. Look it up again and repeat the call.
    #[error("the queue kept changing during the call")]
    Stale,
    #[error("the {} does not exist", .0.noun())]
    Missing(Kind),
    #[error("a queue of this name was deleted a moment ago")]
    NameDeletedRecently,
    #[error("the queue was purged a moment ago")]
    PurgedRecently,
    #[error("the account has reached its quota of {1} {noun}s in this region (max_{noun}s)", noun = .0.noun())]
    TooMany(Kind, u64),
    #[error("the limit of {1} {noun}s has been reached", noun = .0.noun())]
    Limit(Kind, u64),
    #[error("the queue has reached its limit of {0} messages in flight (max_in_flight)")]
    InFlightLimit(u64),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Invalid(String),
    /// The part of the input at fault, and why.
    #[error("{0}: {1}")]
    InField(String, String),
}

impl Error {
    pub fn in_field(field: &str, reason: impl Into<String>) -> Self {
        Self::InField(field.into(), reason.into())
    }

    /// Whether the service is at fault, rather than the caller.
    pub fn is_fault(&self) -> bool {
        use Error::*;
        matches!(self, Unavailable(_) | Aborted(_) | OutcomeUnknown(_) | Misconfigured(_) | Stale)
    }
}
