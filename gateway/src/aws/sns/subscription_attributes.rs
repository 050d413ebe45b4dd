//! A subscription's attributes, to and from its terms.

use std::sync::Arc;

use postern_engine::{Error, Kind, Queue, Subscription, SubscriptionState, Target, Terms};
use serde::Deserialize;
use serde_json::{Value, json};

use super::address::{Arn, arns, endpoint_of, protocol_of, queue_address};
use super::topic_attributes::{NOTE_PREFIX, with_notes};
use super::{Filter, TOPIC, delivery_policy, invalid};
use crate::aws::attribute::{Attributes, boolean, document, set_note};
use crate::aws::error::{self as errors, AwsError, Result};
use crate::aws::parameter::required;
use crate::call::{Call, until_current};
use crate::failure::Failure;
use crate::identity::{Action, QueueName};
use crate::topics::{APPROVED_NOTE, subscription_terms};
use crate::xml::is_xml_text;

pub const FILTER: &str = "sns.FilterPolicy";
const FILTER_SCOPE: &str = "sns.FilterPolicyScope";
pub const RAW: &str = "sns.RawMessageDelivery";

pub fn filters_body(terms: &Terms) -> bool {
    terms.notes.contains_key(FILTER_SCOPE)
}

pub fn filter_of(subscription: &Subscription) -> Option<Filter> {
    Filter::parse(subscription.terms.notes.get(FILTER)?, filters_body(&subscription.terms)).ok()?
}

/// Equal attributes give equal terms: one at its default is not kept.
pub fn apply(call: &Call, subscription: &Subscription, attributes: &Attributes) -> Result<Terms> {
    let mut terms = subscription.terms.clone();
    for (name, value) in attributes {
        let refuse = |reason: &str| invalid(format!("Attributes Reason: {name}: {reason}"));
        let stored = match name.as_str() {
            "RawMessageDelivery" => boolean(name, value)?.then(|| "true".into()),
            "FilterPolicy" if !is_xml_text(value) => {
                return Err(refuse("it holds a character that is not allowed").into());
            }
            "FilterPolicy" => Some(value.clone()),
            "FilterPolicyScope" if value == "MessageAttributes" => None,
            "FilterPolicyScope" if value == "MessageBody" => Some(value.clone()),
            "FilterPolicyScope" => return Err(refuse("it must be MessageAttributes or MessageBody").into()),
            "DeliveryPolicy" => {
                Some(delivery_policy::read_for_subscription(value).map_err(|reason| refuse(&reason))?)
            }
            "RedrivePolicy" => {
                terms.dead_letter = read_redrive(call, subscription, value)?;
                Some(value.clone())
            }
            "ReplayPolicy" | "SubscriptionRoleArn" if value.is_empty() => None,
            "ReplayPolicy" | "SubscriptionRoleArn" => return Err(refuse("it is not supported").into()),
            _ => return Err(invalid("AttributeName").into()),
        };
        set_note(&mut terms.notes, &[NOTE_PREFIX, name].concat(), stored.filter(|text| !text.is_empty()));
    }
    let filter = terms.notes.get(FILTER).map(|text| Filter::parse(text, filters_body(&terms))).transpose();
    if filter
        .map_err(|reason| invalid(format!("Attributes Reason: FilterPolicy: {reason}")))?
        .flatten()
        .is_none()
    {
        terms.notes.remove(FILTER);
    }
    Ok(terms)
}

fn read_redrive(
    call: &Call,
    subscription: &Subscription,
    text: &str,
) -> Result<Option<postern_engine::QueueAddress>> {
    let Some(policy) = document("RedrivePolicy", text)? else { return Ok(None) };
    let address = policy.get("deadLetterTargetArn").and_then(Value::as_str).and_then(queue_address);
    let address =
        address.filter(|queue| queue.account == subscription.subscriber && queue.region == call.region.name);
    let reason =
        "RedrivePolicy: deadLetterTargetArn must be a queue in the subscription's account and region";
    let address = address.ok_or_else(|| invalid(format!("Attributes Reason: {reason}")))?;
    if subscription.terms.notes.contains_key(APPROVED_NOTE) {
        call.authorize(
            Action::SendMessage,
            Some(QueueName { account: address.account, kind: Kind::QUEUE, name: &address.name }),
            None,
        )?;
    }
    Ok(Some(address))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Input {
    subscription_arn: Option<String>,
    attribute_name: Option<String>,
    #[serde(default)]
    attribute_value: String,
}

pub fn denied(action: Action) -> AwsError {
    let name = action.name();
    errors::SNS_DENIED.error(format!(
        "The caller is not authorized to perform sns:{name}: the subscription is another account's."
    ))
}

/// For the subscriber and the topic's owner.
async fn find(call: &Call<'_>, action: Action, arn: &Option<String>) -> Result<(Arc<Queue>, Subscription)> {
    let arn = Arn::in_call(call, "SubscriptionArn", arn)?;
    call.authorize(action, Some(call.own(TOPIC, arn.topic.name)), None)?;
    match arn.find(call.gateway, arn.subscription.unwrap_or_default()).await? {
        (_, found) if found.state == SubscriptionState::Cancelled => {
            Err(Failure::from(Error::Missing(Kind::OUTBOX)).into())
        }
        (_, found) if ![found.subscriber, found.topic_owner].contains(&call.principal.account()) => {
            Err(denied(action).into())
        }
        found => Ok(found),
    }
}

pub async fn get(call: &Call<'_>, input: Input) -> Result<Value> {
    let (topic, subscription) =
        find(call, Action::GetSubscriptionAttributes, &input.subscription_arn).await?;
    let ((topic_arn, arn), is_push) =
        (arns(&call.region.name, &subscription), matches!(subscription.terms.target, Target::Url(_)));
    let fixed = [
        ("SubscriptionArn", Some(arn)),
        ("TopicArn", Some(topic_arn)),
        ("Owner", Some(subscription.subscriber.to_string())),
        ("Protocol", Some(protocol_of(&subscription).into())),
        ("Endpoint", Some(endpoint_of(&subscription))),
        ("PendingConfirmation", Some((subscription.state == SubscriptionState::Pending).to_string())),
        ("ConfirmationWasAuthenticated", Some("false".into())),
        ("RawMessageDelivery", Some("false".into())),
        ("FilterPolicyScope", Some("MessageAttributes".into())),
        (
            "EffectiveDeliveryPolicy",
            is_push.then(|| json!(delivery_policy::effective(&topic, &subscription)).to_string()),
        ),
    ];
    let mut attributes = with_notes(fixed, &subscription.terms.notes);
    if !attributes.contains_key("FilterPolicy") {
        attributes.remove("FilterPolicyScope");
    }
    Ok(json!({ "Attributes": attributes }))
}

pub async fn set(call: &Call<'_>, input: Input) -> Result<()> {
    let changes = &Attributes::from([(
        required("AttributeName", &input.attribute_name)?.into(),
        input.attribute_value.clone(),
    )]);
    until_current(|| async {
        let (topic, mut subscription) =
            find(call, Action::SetSubscriptionAttributes, &input.subscription_arn).await?;
        subscription.terms = subscription_terms(call.gateway, &topic, apply(call, &subscription, changes)?);
        Ok(topic.cell().save_subscription(&topic, &subscription).await?)
    })
    .await
}
