//! `RedrivePolicy` and `RedriveAllowPolicy`.

use postern_engine::{DeadLetter, Error, Kind, Queue, Settings};
use serde::Deserialize;
use serde_json::{Value, json};

use super::address;
use crate::aws::attribute::document;
use crate::aws::error::AwsError;
use crate::aws::parameter::invalid;
use crate::call::Call;
use crate::failure::Fault;
use crate::identity::Action;

pub const ALLOW_POLICY_NOTE: &str = "sqs.RedriveAllowPolicy";

pub fn read_policy(call: &Call, text: &str) -> Result<Option<DeadLetter>, AwsError> {
    let refuse = |reason| invalid("RedrivePolicy", reason);
    let Some(policy) = document("RedrivePolicy", text)? else { return Ok(None) };
    let (Some(Value::String(arn)), Some(count), 2) =
        (policy.get("deadLetterTargetArn"), policy.get("maxReceiveCount"), policy.len())
    else {
        return Err(refuse("it must have exactly deadLetterTargetArn and maxReceiveCount"));
    };
    let count = count.as_str().map_or_else(|| count.to_string(), String::from).parse().ok();
    let max_receives = count
        .filter(|count| (1..=1000).contains(count))
        .ok_or_else(|| refuse("maxReceiveCount must be from 1 to 1000"))?;
    let target = address::from_arn(call, arn).filter(|target| target.account == call.principal.account());
    let target = target.ok_or_else(|| {
        refuse("the dead-letter target must be the ARN of a queue in the same account and region")
    })?;
    Ok(Some(DeadLetter { queue: target.name.into(), max_receives }))
}

pub fn write_policy(call: &Call, queue: &Queue) -> Option<String> {
    let rule = queue.settings.dead_letter.as_ref()?;
    let arn = address::arn(call, queue.owner.account, &rule.queue);
    Some(json!({ "deadLetterTargetArn": arn, "maxReceiveCount": rule.max_receives }).to_string())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct AllowPolicy {
    redrive_permission: Permission,
    source_queue_arns: Option<Vec<String>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Permission {
    AllowAll,
    DenyAll,
    ByQueue,
}

/// Returns the text to store.
pub fn read_allow_policy(text: &str) -> Result<Option<String>, AwsError> {
    let refuse = |reason: &str| invalid("RedriveAllowPolicy", format!("{reason:.200}"));
    let Some(mut document) = document("RedriveAllowPolicy", text)? else { return Ok(None) };
    document.retain(|_, value| !value.is_null());
    let policy = AllowPolicy::deserialize(&document).map_err(|error| refuse(&error.to_string()))?;
    let sources = policy.source_queue_arns.unwrap_or_default();
    if sources.is_empty() == (policy.redrive_permission == Permission::ByQueue) {
        return Err(refuse("sourceQueueArns goes with byQueue, and only with it"));
    } else if sources.len() > 10
        || !sources.iter().all(|arn| arn.starts_with("arn:aws:sqs:") && arn.len() <= 200)
    {
        return Err(refuse("sourceQueueArns must be at most 10 ARNs of queues"));
    }
    Ok(Some(json!(document).to_string()))
}

pub fn refuse(reason: &str) -> Fault<AwsError> {
    invalid("RedrivePolicy", reason).into()
}

/// Checks that the queue `source`, with these settings, may use its dead-letter queue.
pub async fn check_target<E>(
    call: &Call<'_>,
    action: Action,
    source: &str,
    settings: &Settings,
    refuse: impl Fn(&str) -> Fault<E>,
) -> Result<(), Fault<E>> {
    let Some(rule) = &settings.dead_letter else { return Ok(()) };
    let refuse = |reason| Err(refuse(reason));
    // Or a credential limited to some names could put messages into any queue.
    call.authorize(action, Some(call.own_queue(&rule.queue)), None)?;
    let target = match call.home().queue(call.owner(), Kind::QUEUE, &rule.queue).await {
        Err(Error::Missing(_)) => return refuse("the dead-letter target does not exist"),
        found => found?,
    };
    call.authorize(action, Some(call.own_queue(&rule.queue)), Some(&target))?;
    let allow_policy = target
        .settings
        .notes
        .get(ALLOW_POLICY_NOTE)
        .and_then(|text| serde_json::from_str::<AllowPolicy>(text).ok());
    let is_allowed = allow_policy.is_none_or(|policy| {
        let source_arn = address::arn(call, call.principal.account(), source);
        policy.redrive_permission == Permission::AllowAll
            || policy.source_queue_arns.is_some_and(|arns| arns.contains(&source_arn))
    });
    if target.name == source {
        refuse("a queue cannot be its own dead-letter queue")
    } else if target.is_ordered() != settings.ordering.is_some() {
        refuse("the dead-letter target must be of the same type, standard or FIFO")
    } else if !is_allowed {
        refuse("the dead-letter target's RedriveAllowPolicy does not allow this queue")
    } else {
        Ok(())
    }
}
