//! The admin API's errors, and extractors whose refusals take the same form.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::response::IntoResponse;
use http::StatusCode;
use http::request::Parts;
use postern_engine::Error;
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::failure::Failure;
use crate::server::{Response, respond};

pub type Result<T> = std::result::Result<T, Problem>;

#[derive(Clone)]
pub enum Problem {
    Stated(StatusCode, String),
    Failed(Arc<Failure>),
}

#[derive(Serialize, ToSchema)]
pub struct ProblemBody {
    /// A sentence for a person.
    error: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self::Stated(status, message.into())
    }

    pub fn bad_request(message: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format!("{:.400}", message.to_string()))
    }

    pub fn render(self, request_id: Uuid) -> Response {
        let (status, error) = match self {
            Self::Stated(status, message) => (status, message),
            Self::Failed(failure) => (status_of(&failure), failure.report(request_id)),
        };
        respond(status, "application/json", serde_json::json!(ProblemBody { error }).to_string())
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
        Failure::Engine(Error::NotFound(_) | Error::NoSuchQueue) => StatusCode::NOT_FOUND,
        Failure::Engine(error) if error.is_fault() => StatusCode::SERVICE_UNAVAILABLE,
        Failure::Engine(_) => StatusCode::CONFLICT,
    }
}

impl<F: Into<Failure>> From<F> for Problem {
    fn from(failure: F) -> Self {
        Self::Failed(Arc::new(failure.into()))
    }
}

/// It is rendered once it is out of the router, where the request's id is known.
impl IntoResponse for Problem {
    fn into_response(self) -> axum::response::Response {
        (axum::Extension(self), ()).into_response()
    }
}

/// A JSON body. An empty one stands for `{}`.
pub struct Input<T>(pub T);

impl<T: DeserializeOwned> FromRequest<()> for Input<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, (): &()) -> Result<Self> {
        let body = bytes::Bytes::from_request(request, &()).await.map_err(Problem::bad_request)?;
        let parsed = serde_json::from_slice(if body.is_empty() { b"{}" } else { &body });
        parsed.map(Self).map_err(|error| Problem::bad_request(format!("The body is not valid: {error}.")))
    }
}

macro_rules! extractor {
    ($name:ident) => {
        pub struct $name<T>(pub T);

        impl<T: DeserializeOwned + Send> FromRequestParts<()> for $name<T> {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self> {
                let extracted = axum::extract::$name::from_request_parts(parts, &()).await;
                extracted.map(|value| Self(value.0)).map_err(Problem::bad_request)
            }
        }
    };
}
extractor!(Path);
extractor!(Query);
