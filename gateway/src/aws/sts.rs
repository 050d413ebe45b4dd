//! STS: who a caller is, and short-lived keys in trade for a trusted issuer's token.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use postern_engine::AccountId;
use serde::Deserialize;
use serde_json::json;

use super::error::{self as errors, Result};
use super::json::Integer;
use super::query::{Member, Shape};
use super::wire::{Input, Service, Wire, unknown_action};
use crate::call::Call;
use crate::gateway::Gateway;
use crate::identity::policy::wildcard_match;
use crate::identity::{Credential, IssuerError, Principal, Session};
use crate::server::{Request, Response};

pub const ASSUME_ROLE: &str = "AssumeRoleWithWebIdentity";

pub static SERVICE: Service = Service {
    name: "sts",
    xml_namespace: r#" xmlns="https://sts.amazonaws.com/doc/2011-06-15/""#,
    json_target: None,
    members: &[Member { name: "DurationSeconds", spelling: "DurationSeconds", shape: Shape::Integer }],
};

pub async fn serve(call: &Call<'_>, input: Input<'_>, wire: &Wire) -> Result<Response> {
    match &*input.action {
        "GetCallerIdentity" => {
            let principal = &call.principal;
            let user = match &principal.credential {
                Credential::Key(key) => key.record.id.clone(),
                _ => principal.public_id(),
            };
            Ok(wire.reply(
                &input.action,
                &json!({ "Arn": principal.arn(), "UserId": user, "Account": principal.account() }),
            ))
        }
        ASSUME_ROLE => assume_role(call.gateway, call.request, input.members.decode()?, wire).await,
        other => Err(unknown_action(other)),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct AssumeRole {
    role_arn: String,
    role_session_name: String,
    web_identity_token: String,
    duration_seconds: Option<Integer>,
    policy: Option<String>,
    policy_arns: Option<serde_json::Value>,
}

pub async fn assume_role(
    gateway: &Gateway,
    request: &Request,
    input: AssumeRole,
    wire: &Wire,
) -> Result<Response> {
    let invalid = |reason: &str| Err(errors::VALIDATION.because(reason));
    let Some((account, role)) = parse_role_arn(&input.role_arn) else {
        return invalid("RoleArn must have the form arn:aws:iam::ACCOUNT_ID:role/TRUST_NAME.");
    };
    let (name, seconds) = (input.role_session_name, input.duration_seconds.map_or(3600, |seconds| seconds.0));
    if !(2..=64).contains(&name.len())
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c))
    {
        return invalid("RoleSessionName must be 2 to 64 letters, digits and _+=,.@-.");
    } else if !(900..=43_200).contains(&seconds) {
        return invalid("DurationSeconds must be from 900 to 43200.");
    } else if input.policy.is_some() || input.policy_arns.is_some_and(|arns| arns != "") {
        return invalid("Session policies are not supported. Limit the trust's scope instead.");
    }

    let not_authorized =
        || errors::DENIED.because("Not authorized to perform sts:AssumeRoleWithWebIdentity.");
    let found = gateway.directory.find(|directory| {
        let tenant = directory.tenant(account)?;
        Some((tenant.trusts.iter().find(|trust| trust.name == role)?.clone(), tenant))
    });
    let (trust, tenant) = found.await.ok_or_else(not_authorized)?;
    // A token file usually ends with a newline, which SDKs send along.
    let verified =
        gateway.account_issuers.verify(&trust.issuer, &trust.audience, input.web_identity_token.trim()).await;
    let (subject, _) = verified.map_err(|error| {
        let kind = match error {
            IssuerError::Unreachable(_) => errors::ISSUER_UNREACHABLE,
            IssuerError::Expired => errors::EXPIRED_IDENTITY_TOKEN,
            IssuerError::Invalid(_) => errors::INVALID_IDENTITY_TOKEN,
        };
        kind.because(format!("The token is refused: {error}."))
    })?;
    if !wildcard_match(&trust.subject, &subject) {
        return Err(not_authorized());
    }

    let expires_at = Timestamp::now() + SignedDuration::from_secs(seconds);
    let keys = gateway.tokens.issue_session(account, &trust, &name, expires_at);
    let session = Session { trust: trust.clone(), name, secret: keys.secret.clone() };
    let principal = Principal { tenant, credential: Credential::Session(Arc::new(session)) };
    let call = Call::admit(gateway, gateway.route(request, None)?, request, principal)?;
    let output = json!({
        "Credentials": {
            "AccessKeyId": keys.key_id,
            "SecretAccessKey": keys.secret.expose(),
            "SessionToken": keys.token,
            "Expiration": format!("{expires_at:.0}"),
        },
        "AssumedRoleUser": { "Arn": call.principal.arn(), "AssumedRoleId": call.principal.public_id() },
        "SubjectFromWebIdentityToken": subject,
        "Provider": trust.issuer,
        "Audience": trust.audience,
    });
    Ok(wire.reply(ASSUME_ROLE, &output))
}

fn parse_role_arn(arn: &str) -> Option<(AccountId, &str)> {
    let (account, name) = arn.strip_prefix("arn:aws:iam::")?.split_once(":role/")?;
    Some((account.parse().ok()?, name))
}
