//! The admin API at `/_/api`. Its OpenAPI document is built from the same routes that serve it.

mod accounts;
mod caller;
mod credentials;
mod problem;
mod records;

use std::num::NonZeroU32;
use std::sync::Arc;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use http::header::{AUTHORIZATION, CACHE_CONTROL, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, StatusCode};
use http_body_util::{BodyExt, Full};
use postern_engine::AccountId;
use tower_service::Service;
use utoipa::OpenApi;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, RefOr, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

use self::caller::Caller;
use self::problem::{Problem, ProblemBody, Result};
use crate::failure::Failure;
use crate::gateway::Gateway;
use crate::identity::Role;
use crate::server::{Body, Request, Response, respond};

const DOCUMENT_PATH: &str = "/_/api/openapi.json";
const LARGEST_BODY: usize = 64 << 10;
/// These calls use the control database, which all accounts share.
const ACCOUNT_RATE: Quota =
    Quota::per_second(NonZeroU32::new(20).unwrap()).allow_burst(NonZeroU32::new(200).unwrap());

#[derive(OpenApi)]
#[openapi(
    info(title = "Postern admin API", description = "An operator's token reaches everything, and an account's token only that account."),
    components(schemas(ProblemBody)),
    security(("bearer" = []))
)]
struct Document;

pub struct Admin {
    gateway: Arc<Gateway>,
    router: axum::Router,
    document: String,
    account_rates: DefaultKeyedRateLimiter<AccountId>,
}

impl Admin {
    pub fn new(gateway: &Arc<Gateway>) -> Self {
        let routes = accounts::routes().merge(credentials::routes()).merge(records::routes());
        let (router, mut document) =
            OpenApiRouter::with_openapi(Document::openapi()).nest("/_/api", routes).split_for_parts();
        let bearer = SecurityScheme::Http(
            HttpBuilder::new().scheme(HttpAuthScheme::Bearer).bearer_format("JWT").build(),
        );
        document.components.get_or_insert_default().add_security_scheme("bearer", bearer);
        let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("ProblemBody"))).build();
        let problem = ResponseBuilder::new()
            .description("The call failed.")
            .content("application/json", content)
            .build();
        for item in document.paths.paths.values_mut() {
            for operation in [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete]
                .into_iter()
                .flatten()
            {
                for success in operation.responses.responses.values_mut() {
                    if let RefOr::T(success) = success {
                        success.description = "The call succeeded.".into();
                    }
                }
                operation.responses.responses.insert("default".into(), problem.clone().into());
            }
        }
        let refuse = |status, message| move || async move { Problem::new(status, message) };
        Self {
            gateway: gateway.clone(),
            router: router
                .fallback(refuse(StatusCode::NOT_FOUND, "There is no such path."))
                .method_not_allowed_fallback(refuse(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "This path does not take that method.",
                )),
            document: document.to_pretty_json().expect("the document is plain data"),
            account_rates: RateLimiter::keyed(ACCOUNT_RATE),
        }
    }

    pub async fn handle(&self, request: &Request, body: &mut Body) -> Response {
        if request.head.uri.path() == DOCUMENT_PATH {
            return respond(StatusCode::OK, "application/json", self.document.clone());
        }
        let answer =
            self.route(request, body).await.unwrap_or_else(axum::response::IntoResponse::into_response);
        let (mut head, answer) = answer.into_parts();
        let mut response = match head.extensions.remove::<Problem>() {
            Some(problem) => problem.render(request.id),
            None => Response::from_parts(
                head,
                Full::new(answer.collect().await.map(|all| all.to_bytes()).unwrap_or_default()),
            ),
        };
        if response.status() == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        response.headers_mut().insert("x-request-id", request.id_header());
        response
    }

    async fn route(&self, request: &Request, body: &mut Body) -> Result<axum::response::Response> {
        let caller = self.authenticate(request).await?;
        let body = body.load(LARGEST_BODY, &[&self.gateway.body_budget]).await?;
        let mut inner =
            http::Request::from_parts(request.head.clone(), axum::body::Body::from(body.bytes.clone()));
        inner.extensions_mut().insert(caller);
        let Ok(response) = self.router.clone().call(inner).await;
        // So that a change is in force here by the time it is answered. If this fails, the next refresh does it.
        if !request.head.method.is_safe() && response.extensions().get::<Problem>().is_none() {
            _ = self.gateway.directory.refresh(&self.gateway.control).await;
        }
        Ok(response)
    }

    async fn authenticate(&self, request: &Request) -> Result<Caller> {
        let unauthorized = |message: String| Problem::new(StatusCode::UNAUTHORIZED, message);
        let credentials = request.header(AUTHORIZATION).and_then(|value| value.split_once(' '));
        let (_, token) = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| unauthorized("The request needs a bearer token.".into()))?;
        let bearer = self
            .gateway
            .bearer(token.trim())
            .await
            .map_err(|reason| unauthorized(format!("The token is refused: {reason}.")))?;
        if let Role::Account(account) = bearer.role {
            let tenant = self.gateway.directory.find(|directory| directory.tenant(account)).await;
            tenant
                .ok_or_else(|| unauthorized("The token is refused: its account does not exist.".into()))?
                .require_active()?;
            self.account_rates
                .check_key(&account)
                .map_err(|_| Failure::Throttled("of 20 admin calls a second"))?;
        }
        Ok(Caller { gateway: self.gateway.clone(), bearer })
    }
}
