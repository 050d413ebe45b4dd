//! Why a call failed, in terms that every protocol maps to its own errors.

use std::fmt::Display;
use std::num::NonZeroU32;
use std::sync::LazyLock;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::StatusCode;
use postern_engine::Error;

use crate::metrics::Outcome;
use crate::server::Request;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("The access key is not known, or is disabled or expired.")]
    UnknownKey,
    #[error("The session token has expired.")]
    ExpiredSession,
    #[error("The account is suspended.")]
    Suspended,
    #[error("{0}")]
    Denied(String),
    /// Names the quota.
    #[error("Rate exceeded: the account's quota {0} is used up.")]
    Throttled(&'static str),
    #[error("The account has reached its quota of {limit} for {name} in this region.")]
    OverQuota { name: &'static str, limit: u64 },
    #[error("The request body is larger than {0} bytes.")]
    BodyTooLarge(usize),
    #[error("The request body did not arrive in full, or too slowly.")]
    BodyIncomplete,
    #[error("{0}")]
    WrongRegion(String),
    #[error(transparent)]
    Engine(#[from] Error),
}

impl Failure {
    /// What the caller is told. A fault's cause goes to the log instead, a few lines a second at most.
    pub fn report(&self, request: &Request) -> String {
        static LOG_RATE: LazyLock<DefaultDirectRateLimiter> =
            LazyLock::new(|| RateLimiter::direct(Quota::per_second(NonZeroU32::new(5).expect("not zero"))));
        if matches!(self, Self::Throttled(_) | Self::Engine(Error::Overloaded)) {
            _ = request.trace.outcome.set(Outcome::Throttled);
        }
        match self {
            Self::Engine(error) if error.is_fault() => {
                if LOG_RATE.check().is_ok() {
                    tracing::warn!(request_id = %request.id, %error, "a request failed");
                }
                "The service is unavailable. Try again.".into()
            }
            Self::Engine(error) => sentence(&error.to_string()),
            other => other.to_string(),
        }
    }
}

fn sentence(clause: &str) -> String {
    let mut letters = clause.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

/// A row of a protocol's error table. `Extra` is what only that protocol has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Code<Extra> {
    pub status: StatusCode,
    pub name: &'static str,
    pub extra: Extra,
}

#[derive(Debug)]
pub struct ProtocolError<Extra> {
    pub code: Code<Extra>,
    pub message: String,
    /// For a protocol whose errors have more elements.
    pub details: Vec<(&'static str, String)>,
}

impl<Extra> Code<Extra> {
    pub const fn new(status: u16, name: &'static str, extra: Extra) -> Self {
        let Ok(status) = StatusCode::from_u16(status) else { panic!("a status has three digits") };
        Self { status, name, extra }
    }

    pub fn error(self, message: impl Into<String>) -> ProtocolError<Extra> {
        ProtocolError { code: self, message: message.into(), details: Vec::new() }
    }

    pub fn because(self, message: impl Into<String>) -> Fault<ProtocolError<Extra>> {
        self.error(message).into()
    }
}

impl<Extra> ProtocolError<Extra> {
    pub fn with(mut self, detail: &'static str, value: impl Display) -> Self {
        self.details.push((detail, format!("{:.300}", value.to_string())));
        self
    }
}

impl<Extra> From<ProtocolError<Extra>> for Fault<ProtocolError<Extra>> {
    fn from(error: ProtocolError<Extra>) -> Self {
        Self::Protocol(error)
    }
}

/// A failure common to all protocols, or an error of one protocol.
#[derive(Clone, Debug)]
pub enum Fault<E> {
    Common(Failure),
    Protocol(E),
}

impl<E> From<Failure> for Fault<E> {
    fn from(failure: Failure) -> Self {
        Self::Common(failure)
    }
}

impl<E> From<Error> for Fault<E> {
    fn from(error: Error) -> Self {
        Self::Common(error.into())
    }
}
