//! The admin API at `/_/api`. Its OpenAPI document is built from the same routes that serve it.

mod accounts;
mod caller;
mod credentials;
mod groups;
mod message_form;
mod messages;
mod place;
mod problem;
mod queue_settings;
mod queues;
mod records;
mod redrives;
mod session;
mod status;
mod streams;
mod subscriptions;
mod topics;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::response::IntoResponse;
use http::header::{AUTHORIZATION, CACHE_CONTROL, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, StatusCode};
use http_body_util::{BodyExt, Full};
use tower_service::Service;
use utoipa::OpenApi;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, RefOr, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;

use self::caller::{Caller, Visit, authenticate, unauthorized};
use self::problem::{Problem, Result};
use crate::failure::Fault;
use crate::gateway::Gateway;
use crate::metrics;
use crate::server::{Body, Request, Response, respond};

const DOCUMENT_PATH: &str = "/_/api/openapi.json";
const LARGEST_BODY: usize = 64 << 10;
/// For the calls that carry messages or filter policies.
const LARGEST_MESSAGES: usize = 8 << 20;

#[derive(OpenApi)]
#[openapi(
    info(title = "Postern admin API", description = "An operator's token reaches everything, and an account's token only that account."),
    components(schemas(Problem)),
    security(("bearer" = []))
)]
struct Document;

pub struct Admin {
    gateway: Arc<Gateway>,
    router: axum::Router,
    document: String,
}

impl Admin {
    pub fn new(gateway: &Arc<Gateway>) -> Self {
        let routes = [
            session::routes,
            accounts::routes,
            credentials::routes,
            records::routes,
            status::routes,
            queues::routes,
            messages::routes,
            redrives::routes,
            topics::routes,
            subscriptions::routes,
            streams::routes,
            groups::routes,
        ];
        let routes = routes.iter().fold(OpenApiRouter::new(), |all, more| all.merge(more()));
        let (router, mut document) =
            OpenApiRouter::with_openapi(Document::openapi()).nest("/_/api", routes).split_for_parts();
        let bearer = SecurityScheme::Http(
            HttpBuilder::new().scheme(HttpAuthScheme::Bearer).bearer_format("JWT").build(),
        );
        document.components.get_or_insert_default().add_security_scheme("bearer", bearer);
        let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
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
        let refuse = |status, message| move || async move { Problem::of(status, message) };
        Self {
            gateway: gateway.clone(),
            router: router
                .route("/_/metrics", axum::routing::get(scrape))
                // Bodies are bounded before they get here.
                .layer(DefaultBodyLimit::disable())
                .fallback(refuse(StatusCode::NOT_FOUND, "There is no such path."))
                .method_not_allowed_fallback(refuse(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "This path does not take that method.",
                )),
            document: document.to_pretty_json().expect("the document is plain data"),
        }
    }

    pub async fn handle(&self, request: &Arc<Request>, body: &mut Body) -> Response {
        _ = request.trace.protocol.set("admin");
        if request.head.uri.path() == DOCUMENT_PATH {
            return respond(StatusCode::OK, "application/json", self.document.clone());
        }
        let answer = self.route(request, body).await.unwrap_or_else(IntoResponse::into_response);
        let (mut head, answer) = answer.into_parts();
        let mut response = match head.extensions.remove::<Fault<Problem>>() {
            Some(problem) => Problem::render(problem, request),
            None => Response::from_parts(
                head,
                Full::new(answer.collect().await.map_or_default(|all| all.to_bytes())),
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

    async fn route(&self, request: &Arc<Request>, body: &mut Body) -> Result<axum::response::Response> {
        let (gateway, path) = (&self.gateway, request.head.uri.path());
        let visit = Visit { gateway: gateway.clone(), request: request.clone() };
        let credentials = request.header(AUTHORIZATION).and_then(|value| value.split_once(' '));
        let bearer = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token.trim());
        let caller = match bearer.or_else(|| session::token_in_cookie(request)) {
            Some(token) => authenticate(&visit, token).await,
            None => Err(unauthorized("The request needs a bearer token.")),
        };
        let is_regional = matches!(path.split('/').nth(5), Some("queues" | "topics" | "streams"));
        let body = match &caller {
            Ok(caller) => {
                let budgets: Vec<_> =
                    caller.tenant.iter().map(|own| &own.body_budget).chain([&gateway.body_budget]).collect();
                body.load(if is_regional { LARGEST_MESSAGES } else { LARGEST_BODY }, &budgets).await?
            }
            Err(_) if path == "/_/api/session" => {
                body.load(LARGEST_BODY, &[&gateway.unsigned_body_budget]).await?
            }
            Err(refusal) => return Err(refusal.clone()),
        };
        let changes_accounts = caller.is_ok() && !is_regional && !request.head.method.is_safe();
        let mut inner =
            http::Request::from_parts(request.head.clone(), axum::body::Body::from(body.bytes.clone()));
        inner.extensions_mut().insert(visit);
        inner.extensions_mut().insert(caller);
        let Ok(response) = self.router.clone().call(inner).await;
        // So that a change is in force here by the time it is answered. If this fails, the next refresh does it.
        if changes_accounts && response.extensions().get::<Fault<Problem>>().is_none() {
            _ = gateway.directory.refresh(&gateway.control).await;
        }
        Ok(response)
    }
}

async fn scrape(caller: Caller) -> impl IntoResponse {
    let text = metrics::render(&caller.gateway, caller.tenant.as_deref()).await;
    ([(http::header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text)
}
