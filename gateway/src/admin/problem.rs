//! The admin API's errors, and extractors whose refusals take the same form.

use std::fmt::Display;

use axum::extract::{FromRequest, FromRequestParts};
use axum::response::IntoResponse;
use http::StatusCode;
use http::request::Parts;
use postern_engine::Error;
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use crate::failure::{Failure, Fault};
use crate::server::{Request, Response, respond};

pub type Result<T, E = Fault<Problem>> = std::result::Result<T, E>;

#[derive(Clone, Serialize, ToSchema)]
pub struct Problem {
    #[serde(skip)]
    status: StatusCode,
    /// A sentence for a person.
    error: String,
    /// The part of the request at fault, such as `backoff.first_seconds`.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// Which item of a list is at fault, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
}

impl Problem {
    pub fn of(status: StatusCode, message: impl Into<String>) -> Fault<Self> {
        Fault::Protocol(Self { status, error: message.into(), field: None, index: None })
    }

    pub fn bad_request(message: impl Display) -> Fault<Self> {
        Self::of(StatusCode::BAD_REQUEST, format!("{:.400}", message.to_string()))
    }

    pub fn in_field(field: &str, reason: impl Display) -> Fault<Self> {
        let (field, reason) = (format!("{field:.100}"), reason.to_string());
        let error = format!("{field}: {reason:.400}.");
        Fault::Protocol(Self { status: StatusCode::BAD_REQUEST, error, field: Some(field), index: None })
    }

    pub fn taken(reason: String) -> Fault<Self> {
        let error = format!("name: {reason}.");
        Fault::Protocol(Self { status: StatusCode::CONFLICT, error, field: Some("name".into()), index: None })
    }

    pub fn at(index: usize, fault: Fault<Self>) -> Fault<Self> {
        match fault {
            Fault::Protocol(problem) => Fault::Protocol(Self { index: Some(index), ..problem }),
            common => common,
        }
    }

    pub fn render(fault: Fault<Self>, request: &Request) -> Response {
        match fault {
            Fault::Protocol(problem) => {
                respond(problem.status, "application/json", serde_json::json!(problem).to_string())
            }
            Fault::Common(Failure::Engine(Error::InField(field, reason))) => {
                Self::render(Self::in_field(&field, reason), request)
            }
            Fault::Common(failure) => {
                Self::render(Self::of(status_of(&failure), failure.report(request)), request)
            }
        }
    }
}

fn status_of(failure: &Failure) -> StatusCode {
    match failure {
        Failure::UnknownKey | Failure::ExpiredSession => StatusCode::UNAUTHORIZED,
        Failure::Suspended | Failure::Denied(_) | Failure::OverQuota { .. } => StatusCode::FORBIDDEN,
        Failure::Throttled(_) | Failure::Engine(Error::Overloaded) => StatusCode::TOO_MANY_REQUESTS,
        Failure::BodyTooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
        Failure::BodyIncomplete => StatusCode::REQUEST_TIMEOUT,
        Failure::WrongRegion(_) | Failure::Engine(Error::Invalid(_)) => StatusCode::BAD_REQUEST,
        Failure::Engine(Error::NotFound(_) | Error::Missing(_)) => StatusCode::NOT_FOUND,
        Failure::Engine(error) if error.is_fault() => StatusCode::SERVICE_UNAVAILABLE,
        Failure::Engine(_) => StatusCode::CONFLICT,
    }
}

/// It is rendered once it is out of the router, where the request's id is known.
impl IntoResponse for Fault<Problem> {
    fn into_response(self) -> axum::response::Response {
        (axum::Extension(self), ()).into_response()
    }
}

/// A JSON body. An empty one stands for `{}`.
pub struct Input<T>(pub T);

impl<T: DeserializeOwned> FromRequest<()> for Input<T> {
    type Rejection = Fault<Problem>;

    async fn from_request(request: axum::extract::Request, (): &()) -> Result<Self> {
        let body = bytes::Bytes::from_request(request, &()).await.map_err(Problem::bad_request)?;
        let parsed = serde_json::from_slice(if body.is_empty() { b"{}" } else { &body });
        parsed.map(Self).map_err(|error| Problem::bad_request(format!("The body is not valid: {error}.")))
    }
}

macro_rules! extractor {
    ($name:ident) => {
        pub struct $name<T>(pub T);

        impl<T: DeserializeOwned + Send> FromRequestParts<()> for $name<T> {
            type Rejection = Fault<Problem>;

            async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self> {
                let extracted = axum::extract::$name::from_request_parts(parts, &()).await;
                extracted.map(|value| Self(value.0)).map_err(Problem::bad_request)
            }
        }
    };
}
extractor!(Path);
extractor!(Query);
