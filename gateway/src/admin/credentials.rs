//! Access keys, trusts, tokens and the master key.

use axum::Json;
use http::StatusCode;
use jiff::Timestamp;
use postern_engine::AccountId;
use postern_engine::control::{AccessKey, NewKey, NewTrust, Scope, Trust};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::accounts::InAccount;
use super::caller::{Caller, Operator};
use super::problem::{Input, Path, Problem, Result};
use crate::identity::{Bearer, Role, check_issuer_url};

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(create_key, list_keys))
        .routes(routes!(change_key, delete_key))
        .routes(routes!(create_trust, list_trusts))
        .routes(routes!(delete_trust))
        .routes(routes!(create_token))
        .routes(routes!(retire_master_keys))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Item {
    /// The account's id or name.
    account: String,
    /// A key's id, or a trust's name.
    item: String,
}

fn check_regions(caller: &Caller, scope: &mut Scope) -> Result<()> {
    for region in &mut scope.regions {
        *region = caller.gateway.region(region)?.name.clone();
    }
    Ok(())
}

#[derive(Serialize, ToSchema)]
struct CreatedKey {
    access_key_id: String,
    /// Shown only this once.
    secret_access_key: String,
    #[serde(flatten)]
    key: AccessKey,
}

/// Create an access key
#[utoipa::path(post, path = "/accounts/{account}/keys", params(InAccount), request_body = NewKey, responses((status = 201, body = CreatedKey)))]
async fn create_key(
    caller: Caller,
    Path(path): Path<InAccount>,
    Input(mut new): Input<NewKey>,
) -> Result<(StatusCode, Json<CreatedKey>)> {
    let account = caller.account(&path.account).await?.id;
    check_regions(&caller, &mut new.scope)?;
    let (key, secret) = caller.control().create_key(&caller.actor(), account, &new).await?;
    Ok((
        StatusCode::CREATED,
        Json(CreatedKey { access_key_id: key.id.clone(), secret_access_key: secret.expose().into(), key }),
    ))
}

/// List an account's keys, without their secrets
#[utoipa::path(get, path = "/accounts/{account}/keys", params(InAccount), responses((status = 200, body = Vec<AccessKey>)))]
async fn list_keys(caller: Caller, Path(path): Path<InAccount>) -> Result<Json<Vec<AccessKey>>> {
    let account = caller.account(&path.account).await?.id;
    caller.gateway.directory.save_key_use(caller.control()).await;
    Ok(Json(caller.control().keys(account).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct KeyChange {
    disabled: bool,
}

/// Disable or enable a key
#[utoipa::path(patch, path = "/accounts/{account}/keys/{item}", params(Item), request_body = KeyChange, responses((status = 200, body = AccessKey)))]
async fn change_key(
    caller: Caller,
    Path(path): Path<Item>,
    Input(change): Input<KeyChange>,
) -> Result<Json<AccessKey>> {
    let account = caller.account(&path.account).await?.id;
    Ok(Json(caller.control().set_key_disabled(&caller.actor(), account, &path.item, change.disabled).await?))
}

/// Delete a key
#[utoipa::path(delete, path = "/accounts/{account}/keys/{item}", params(Item), responses((status = 204)))]
async fn delete_key(caller: Caller, Path(path): Path<Item>) -> Result<StatusCode> {
    caller.control().delete_key(&caller.actor(), caller.account(&path.account).await?.id, &path.item).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
struct TrustDetail {
    /// What SDKs take as `AWS_ROLE_ARN`.
    role_arn: String,
    #[serde(flatten)]
    trust: Trust,
}

fn trust_detail(account: AccountId, trust: Trust) -> TrustDetail {
    TrustDetail { role_arn: crate::identity::role_arn(account, &trust), trust }
}

/// Let an issuer's tokens be traded for short-lived keys
#[utoipa::path(post, path = "/accounts/{account}/trusts", params(InAccount), request_body = NewTrust, responses((status = 201, body = TrustDetail)))]
async fn create_trust(
    caller: Caller,
    Path(path): Path<InAccount>,
    Input(mut new): Input<NewTrust>,
) -> Result<(StatusCode, Json<TrustDetail>)> {
    let account = caller.account(&path.account).await?.id;
    check_issuer_url(&new.issuer).map_err(|reason| Problem::in_field("issuer", reason))?;
    check_regions(&caller, &mut new.scope)?;
    let trust = caller.control().create_trust(&caller.actor(), account, &new).await?;
    Ok((StatusCode::CREATED, Json(trust_detail(account, trust))))
}

/// List an account's trusts
#[utoipa::path(get, path = "/accounts/{account}/trusts", params(InAccount), responses((status = 200, body = Vec<TrustDetail>)))]
async fn list_trusts(caller: Caller, Path(path): Path<InAccount>) -> Result<Json<Vec<TrustDetail>>> {
    let account = caller.account(&path.account).await?.id;
    Ok(Json(
        caller
            .control()
            .trusts(account)
            .await?
            .into_iter()
            .map(|trust| trust_detail(account, trust))
            .collect(),
    ))
}

/// Delete a trust, and end its sessions
#[utoipa::path(delete, path = "/accounts/{account}/trusts/{item}", params(Item), responses((status = 204)))]
async fn delete_trust(caller: Caller, Path(path): Path<Item>) -> Result<StatusCode> {
    caller
        .control()
        .delete_trust(&caller.actor(), caller.account(&path.account).await?.id, &path.item)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    /// The id or name of the account that it reaches. Exactly one of this and `operator` is given.
    account: Option<String>,
    #[serde(default)]
    operator: bool,
    /// Names the holder in the audit log.
    subject: Option<String>,
    /// Twelve hours by default, and 366 days at most.
    lifetime_seconds: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct CreatedToken {
    token: String,
    expires_at: Timestamp,
}

/// Issue a token for this API
#[utoipa::path(post, path = "/tokens", request_body = NewToken, responses((status = 201, body = CreatedToken)))]
async fn create_token(
    Operator(caller): Operator,
    Input(new): Input<NewToken>,
) -> Result<(StatusCode, Json<CreatedToken>)> {
    if new.operator == new.account.is_some() {
        return Err(Problem::bad_request("A token is for either an account or an operator."));
    }
    let account = caller.narrowed_to(new.account.as_deref()).await?;
    let role = account.map_or(Role::Operator, Role::Account);
    let (bearer, expires_at) = Bearer::new(role, new.subject, new.lifetime_seconds)?;
    let detail = json!({ "subject": bearer.subject, "operator": new.operator, "expires_at": expires_at });
    caller.control().record(&caller.actor(), "token.create", account, detail).await?;
    Ok((
        StatusCode::CREATED,
        Json(CreatedToken { token: caller.gateway.tokens.issue(&bearer, expires_at), expires_at }),
    ))
}

#[derive(Serialize, ToSchema)]
struct Retirement {
    /// The id of the master key that remains.
    current: String,
    retired: Vec<String>,
}

/// End a rotation: keep only this gateway's current master key
#[utoipa::path(post, path = "/master-key/retire", responses((status = 200, body = Retirement)))]
async fn retire_master_keys(Operator(caller): Operator) -> Result<Json<Retirement>> {
    let retired = caller.control().retire_master_keys(&caller.actor()).await?;
    Ok(Json(Retirement { current: caller.gateway.config.master_keys.current.id(), retired }))
}
