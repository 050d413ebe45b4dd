//! Usage and the audit log.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use jiff::{SignedDuration, Timestamp};
use postern_engine::control::{AuditEntry, Usage, UsageFilter};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::caller::Caller;
use super::problem::{Query, Result};

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new().routes(routes!(export_usage)).routes(routes!(read_audit_log))
}

#[derive(Deserialize, PartialEq, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Csv,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct UsageQuery {
    /// An id or name. By default, every account that the token reaches.
    account: Option<String>,
    /// Hours that start at or after this time. By default, 31 days before `to`.
    from: Option<Timestamp>,
    /// Hours that start before this time. By default, now.
    to: Option<Timestamp>,
    #[param(inline)]
    format: Option<Format>,
}

/// Export usage by account, region and hour
#[utoipa::path(get, path = "/usage", params(UsageQuery),
    responses((status = 200, content((Vec<Usage> = "application/json"), (String = "text/csv")))))]
async fn export_usage(caller: Caller, Query(query): Query<UsageQuery>) -> Result<Response> {
    let account = caller.narrowed_to(query.account.as_deref()).await?;
    let to = query.to.unwrap_or_else(Timestamp::now).max(Timestamp::UNIX_EPOCH);
    let from = query.from.unwrap_or(to - SignedDuration::from_hours(31 * 24)).max(Timestamp::UNIX_EPOCH);
    crate::chores::save_usage(&caller.gateway).await;
    let usage = caller.control().usage(&UsageFilter { account, from, to }).await?;
    Ok(match query.format {
        Some(Format::Csv) => ([(CONTENT_TYPE, "text/csv")], to_csv(&usage)).into_response(),
        _ => Json(usage).into_response(),
    })
}

/// Every value is a number, a time or a region's name, so none needs quoting or can be a formula.
fn to_csv(usage: &[Usage]) -> String {
    let amounts = json!(postern_engine::control::UsageAmounts::default());
    let names = amounts.as_object().into_iter().flat_map(|all| all.keys().map(String::as_str));
    let columns: Vec<_> = ["hour", "account_id", "region"].into_iter().chain(names).collect();
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let rows = usage
        .iter()
        .map(|row| json!(row))
        .map(|row| columns.iter().map(|name| cell(&row[name])).collect::<Vec<_>>().join(","));
    [columns.join(",")].into_iter().chain(rows).map(|line| line + "\r\n").collect()
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct AuditQuery {
    /// An id or name. By default, every account that the token reaches.
    account: Option<String>,
    /// For the next page, the id of the last entry.
    before: Option<i64>,
    /// 100 by default, and 1000 at most.
    limit: Option<u32>,
}

/// Read the audit log, newest first
#[utoipa::path(get, path = "/audit", params(AuditQuery), responses((status = 200, body = Vec<AuditEntry>)))]
async fn read_audit_log(caller: Caller, Query(query): Query<AuditQuery>) -> Result<Json<Vec<AuditEntry>>> {
    let account = caller.narrowed_to(query.account.as_deref()).await?;
    Ok(Json(
        caller
            .control()
            .audit_log(account, query.before, query.limit.unwrap_or(100).min(1000).into())
            .await?,
    ))
}
