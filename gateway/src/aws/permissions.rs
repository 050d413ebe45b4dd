//! The `Policy` of a queue or topic, and the two actions that edit it.

use postern_engine::{AccountId, Kind, Queue};
use serde::Deserialize;
use serde_json::{Value, json};

use super::attribute::{document, invalid_value, set_note};
use super::error::{self as errors, AwsError, Result};
use super::parameter::{invalid, is_plain_name, missing, required};
use crate::call::Call;
use crate::identity::policy::{Policy, PolicyError, one_or_many};
use crate::identity::{Action, POLICY_NOTE, QueueName, service_of};

const MOST_QUEUE_ACTIONS: usize = 7;

/// Returns the text to store: the same document with no white space.
pub fn read_policy(kind: Kind, text: &str) -> Result<Option<String>, AwsError> {
    let Some(document) = document("Policy", text)? else { return Ok(None) };
    let compact = json!(document).to_string();
    match Policy::parse(kind, &compact) {
        Ok(_) => Ok(Some(compact)),
        Err(error @ PolicyError::OverLimit(..)) => {
            Err(errors::OVER_LIMIT.error(format!("The policy is too large: {error}.")))
        }
        Err(error) => Err(invalid_value("Policy", format!("{:.300}", error.to_string()))),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Permission {
    pub queue_url: Option<String>,
    pub topic_arn: Option<String>,
    label: Option<String>,
    #[serde(rename = "AWSAccountIds")]
    accounts: Option<Vec<String>>,
    actions: Option<Vec<String>>,
}

pub async fn add(call: &Call<'_>, action: Action, target: QueueName<'_>, input: &Permission) -> Result<()> {
    call.on_queue(action, target, |queue| async move {
        let (statement, mut statements) = (input.statement(&queue)?, statements_of(&queue));
        if statements.iter().any(|other| other["Sid"] == statement["Sid"]) {
            return Err(invalid("Label", "Statement already exists").into());
        }
        statements.push(statement);
        save(&queue, statements).await
    })
    .await
}

pub async fn remove(
    call: &Call<'_>,
    action: Action,
    target: QueueName<'_>,
    input: &Permission,
) -> Result<()> {
    call.on_queue(action, target, |queue| async move {
        let (label, mut statements) = (required("Label", &input.label)?, statements_of(&queue));
        if statements.extract_if(.., |statement| statement["Sid"] == label).count() == 0 {
            return Err(invalid("Label", "the policy has no such label").into());
        }
        save(&queue, statements).await
    })
    .await
}

/// The actions that a policy can grant to other accounts.
fn shareable(kind: Kind) -> impl Iterator<Item = &'static str> {
    Action::ALL
        .iter()
        .filter(move |action| action.kind() == kind && !action.is_owner_only())
        .map(|action| action.name_in_policies())
}

fn arn(queue: &Queue) -> String {
    QueueName::of(queue).arn(&queue.cell().region)
}

impl Permission {
    fn statement(&self, queue: &Queue) -> Result<Value, AwsError> {
        let label = required("Label", &self.label)?;
        let accounts = self
            .accounts
            .as_deref()
            .filter(|list| !list.is_empty())
            .ok_or_else(|| missing("AWSAccountIds"))?;
        let actions =
            self.actions.as_deref().filter(|list| !list.is_empty()).ok_or_else(|| missing("Actions"))?;
        let is_shareable = |name: &String| name == "*" || shareable(queue.kind).any(|known| known == name);
        if !is_plain_name(label) {
            return Err(invalid("Label", "it must be 1 to 80 letters, digits, hyphens and underscores"));
        } else if !accounts.iter().all(|account| account.parse::<AccountId>().is_ok()) {
            return Err(invalid("AWSAccountIds", "an account id is 12 digits"));
        } else if queue.kind == Kind::QUEUE && actions.len() > MOST_QUEUE_ACTIONS {
            return Err(
                errors::OVER_LIMIT.error(format!("A permission has at most {MOST_QUEUE_ACTIONS} actions."))
            );
        } else if !actions.iter().all(is_shareable) {
            return Err(invalid(
                "ActionName",
                "Policy statement action out of service scope! It is unknown, or for the owner only",
            ));
        }
        let list = |items: &[String], before: &str, after: &str| {
            let mut items: Vec<_> =
                items.iter().map(|item| json!(format!("{before}{item}{after}"))).collect();
            if items.len() == 1 { items.remove(0) } else { items.into() }
        };
        Ok(json!({
            "Sid": label,
            "Effect": "Allow",
            "Principal": { "AWS": list(accounts, "arn:aws:iam::", ":root") },
            "Action": list(actions, &format!("{}:", service_of(queue.kind).to_uppercase()), ""),
            "Resource": arn(queue),
        }))
    }
}

/// The stored policy, or else the one that AWS starts from. Neither default admits another account.
pub fn policy_of(queue: &Queue) -> Value {
    let stored = queue.settings.notes.get(POLICY_NOTE).and_then(|text| serde_json::from_str(text).ok());
    stored.unwrap_or_else(|| match queue.kind {
        Kind::TOPIC => json!({ "Version": "2008-10-17", "Id": "__default_policy_ID", "Statement": [{
            "Sid": "__default_statement_ID",
            "Effect": "Allow",
            "Principal": { "AWS": "*" },
            "Action": Vec::from_iter(shareable(Kind::TOPIC).map(|name| format!("SNS:{name}"))),
            "Resource": arn(queue),
            "Condition": { "StringEquals": { "AWS:SourceOwner": queue.owner.account } },
        }]}),
        _ => json!({ "Version": "2008-10-17", "Id": format!("{}/SQSDefaultPolicy", arn(queue)), "Statement": [] }),
    })
}

fn statements_of(queue: &Queue) -> Vec<Value> {
    one_or_many(&policy_of(queue)["Statement"]).to_vec()
}

/// With no statements, the policy is removed.
async fn save(queue: &Queue, statements: Vec<Value>) -> Result<()> {
    let (mut policy, mut settings, is_empty) =
        (policy_of(queue), queue.settings.clone(), statements.is_empty());
    policy["Statement"] = statements.into();
    set_note(
        &mut settings.notes,
        POLICY_NOTE,
        if is_empty { None } else { read_policy(queue.kind, &policy.to_string())? },
    );
    Ok(queue.cell().set_settings(queue, &settings).await?)
}
