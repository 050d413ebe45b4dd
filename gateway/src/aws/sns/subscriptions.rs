//! Making and listing subscriptions.

use postern_engine::{Kind, Notes, Queue, Subscription, SubscriptionState, Target, Terms, Which};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::address::{arns, endpoint_of, protocol_of, queue_address, topic_named};
use super::subscription_attributes::apply;
use super::topics::PAGE;
use super::{confirmation, invalid};
use crate::aws::ORDERED_SUFFIX;
use crate::aws::attribute::{Attributes, boolean};
use crate::aws::error::{AwsError, Result};
use crate::aws::parameter::{page_token, read_page_token, required};
use crate::call::Call;
use crate::identity::{Action, QueueName};
use crate::topics::{APPROVED_NOTE, BASE_URL_NOTE, PROTECTED_NOTE, check_url, subscription_terms};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Input {
    topic_arn: Option<String>,
    protocol: Option<String>,
    endpoint: Option<String>,
    attributes: Option<Attributes>,
    return_subscription_arn: Option<String>,
    next_token: Option<String>,
}

fn read_target(call: &Call, protocol: &str, endpoint: &str) -> Result<Target, AwsError> {
    match protocol {
        "sqs" => {
            let address = queue_address(endpoint).ok_or_else(|| invalid("SQS endpoint ARN"))?;
            let is_served = call.gateway.regions.iter().any(|region| region.name == address.region);
            if is_served {
                Ok(Target::Queue(address))
            } else {
                Err(invalid("SQS endpoint ARN Reason: its region is not served here"))
            }
        }
        "http" | "https" if !endpoint.starts_with(&format!("{protocol}://")) => {
            Err(invalid("Endpoint must match the specified protocol"))
        }
        "http" | "https" => {
            check_url(&call.gateway.outbound, endpoint)
                .map_err(|reason| invalid(format!("Endpoint Reason: {reason}")))?;
            Ok(Target::Url(endpoint.into()))
        }
        "sms" | "email" | "email-json" | "application" | "lambda" | "firehose" => Err(invalid(format!(
            "Protocol Reason: {protocol} is not supported; the protocols are sqs, http and https"
        ))),
        _ => Err(invalid(format!("Amazon SNS does not support this protocol string: {protocol:.50}"))),
    }
}

/// With `approve`, a queue of the caller's needs no policy for the topic.
pub async fn subscribe(
    call: &Call<'_>,
    topic: QueueName<'_>,
    (protocol, endpoint): (&str, &str),
    attributes: &Attributes,
    approve: bool,
) -> Result<Subscription> {
    let (target, caller) = (read_target(call, protocol, endpoint)?, call.principal.account());
    match (&target, topic.name.ends_with(ORDERED_SUFFIX)) {
        (Target::Url(_), true) => {
            return Err(invalid("Invalid protocol type: a FIFO topic delivers to queues only").into());
        }
        (Target::Queue(queue), false) if queue.name.ends_with(ORDERED_SUFFIX) => {
            return Err(invalid(
                "Endpoint Reason: FIFO SQS Queues can not be subscribed to standard SNS topics",
            )
            .into());
        }
        _ => {}
    }
    let mut notes = Notes::from([
        (BASE_URL_NOTE.into(), call.base_url()),
        ("sns.SubscriptionPrincipal".into(), call.principal.policy_arn()),
    ]);
    let mut state = SubscriptionState::Pending;
    if let Target::Queue(queue) = &target
        && queue.account == caller
    {
        state = SubscriptionState::Confirmed;
        notes.insert(PROTECTED_NOTE.into(), "true".into());
        if approve {
            call.authorize(Action::SendMessage, Some(call.own(Kind::QUEUE, &queue.name)), None)?;
            notes.insert(APPROVED_NOTE.into(), String::new());
        }
    }
    // A name that MNS cannot spell, and that does not give the endpoint away.
    let name = &format!(
        "_{}",
        hex::encode(&call.gateway.control.keyring().digest("endpoint", &[endpoint.as_bytes()])[..16])
    );
    let terms = &Terms { target, dead_letter: None, relayed: false, notes };

    call.set_condition_keys(vec![("sns:protocol", protocol.into()), ("sns:endpoint", endpoint.into())]);
    call.on_queue(Action::Subscribe, topic, |topic| async move {
        let found = topic.cell().subscription(&topic, Which::Name(name)).await?;
        let subscription = match found {
            Some(old)
                if old.state == SubscriptionState::Confirmed
                    || (old.state, state) == (SubscriptionState::Pending, SubscriptionState::Pending) =>
            {
                same_as_before(call, old, attributes)?
            }
            _ => {
                let mut new = Subscription::new(&topic, name.clone(), caller, state, terms.clone());
                (new.id, new.terms.relayed) =
                    found.map_or((new.id, false), |old| (old.id, old.terms.relayed));
                save(call, &topic, new, attributes).await?
            }
        };
        if subscription.state == SubscriptionState::Pending {
            confirmation::request(call.gateway, &topic, &subscription).await?;
        }
        Ok(subscription)
    })
    .await
}

fn same_as_before(call: &Call, old: Subscription, attributes: &Attributes) -> Result<Subscription> {
    if ![old.subscriber, old.topic_owner].contains(&call.principal.account()) {
        return Err(super::subscription_attributes::denied(Action::Subscribe).into());
    }
    // JSON is compared by its meaning.
    let meaning = |terms: &Terms| -> Vec<_> {
        terms
            .notes
            .iter()
            .map(|(key, text)| (key.clone(), serde_json::from_str(text).unwrap_or(json!(text))))
            .collect::<Vec<(_, Value)>>()
    };
    match meaning(&apply(call, &old, attributes)?) == meaning(&old.terms) {
        true => Ok(old),
        false => {
            Err(invalid("Attributes Reason: Subscription already exists with different attributes").into())
        }
    }
}

async fn save(
    call: &Call<'_>,
    topic: &Queue,
    mut new: Subscription,
    attributes: &Attributes,
) -> Result<Subscription> {
    new.terms = subscription_terms(call.gateway, topic, apply(call, &new, attributes)?);
    topic.cell().save_subscription(topic, &new).await?;
    Ok(new)
}

pub async fn subscribe_action(call: &Call<'_>, input: Input) -> Result<Value> {
    let endpoint = (required("Protocol", &input.protocol)?, required("Endpoint", &input.endpoint)?);
    let wants_arn =
        input.return_subscription_arn.map(|flag| boolean("ReturnSubscriptionArn", &flag)).transpose()?
            == Some(true);
    let made = subscribe(
        call,
        topic_named(call, &input.topic_arn)?,
        endpoint,
        &input.attributes.unwrap_or_default(),
        false,
    )
    .await?;
    let is_hidden = made.state == SubscriptionState::Pending && !wants_arn;
    Ok(
        json!({ "SubscriptionArn": if is_hidden { "pending confirmation".into() } else { arns(&call.region.name, &made).1 } }),
    )
}

/// `found` holds one more than a page if there are more.
fn page(call: &Call, mut found: Vec<Subscription>, position: fn(&Subscription) -> String) -> Value {
    let next = (found.len() > PAGE).then(|| page_token(&position(&found[PAGE - 1])));
    found.truncate(PAGE);
    let prefixes = &call.principal.scope().prefixes;
    found.retain(|each| {
        prefixes.is_empty() || prefixes.iter().any(|prefix| each.topic_name.starts_with(prefix))
    });
    let describe = |subscription: &Subscription| {
        let (topic_arn, arn) = arns(&call.region.name, subscription);
        json!({
            "SubscriptionArn": if subscription.state == SubscriptionState::Pending { "PendingConfirmation" } else { &arn },
            "Owner": subscription.subscriber,
            "Protocol": protocol_of(subscription),
            "Endpoint": endpoint_of(subscription),
            "TopicArn": topic_arn,
        })
    };
    json!({ "Subscriptions": Vec::from_iter(found.iter().map(describe)), "NextToken": next })
}

pub async fn list(call: &Call<'_>, input: Input) -> Result<Value> {
    call.authorize(Action::ListSubscriptions, None, None)?;
    let after =
        read_page_token(&input.next_token, |id| id.parse::<Uuid>().is_ok())?.parse().unwrap_or_default();
    let mut found = Vec::new();
    for site in &call.region.sites {
        found.extend(site.cell.subscriptions_of(call.principal.account(), after, PAGE + 1).await?);
    }
    found.sort_by_key(|subscription| subscription.id);
    Ok(page(call, found, |last| last.id.to_string()))
}

pub async fn list_by_topic(call: &Call<'_>, input: Input) -> Result<Value> {
    let after = &read_page_token(&input.next_token, |name| name.len() <= 256)?;
    call.on_queue(
        Action::ListSubscriptionsByTopic,
        topic_named(call, &input.topic_arn)?,
        |topic| async move {
            Ok(page(call, topic.cell().subscriptions(&topic, "", after, PAGE + 1).await?, |last| {
                last.name.clone()
            }))
        },
    )
    .await
}
