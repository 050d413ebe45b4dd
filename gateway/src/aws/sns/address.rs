//! The ARNs of topics, subscriptions and their queues.

use std::sync::Arc;

use postern_engine::{Error, Kind, Queue, QueueAddress, Subscription, Target, Which};
use uuid::Uuid;

use super::{TOPIC, invalid};
use crate::aws::error::{AwsError, Result};
use crate::aws::parameter::required;
use crate::aws::{ORDERED_SUFFIX, is_queue_name};
use crate::call::Call;
use crate::failure::Failure;
use crate::gateway::Gateway;
use crate::identity::QueueName;
use crate::topics::without_password;

pub fn is_topic_name(name: &str) -> bool {
    let stem = name.trim_suffix(ORDERED_SUFFIX);
    name.len() <= 256
        && !stem.is_empty()
        && stem.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// A topic's ARN, or a subscription's.
#[derive(Clone, Copy)]
pub struct Arn<'a> {
    pub region: &'a str,
    pub topic: QueueName<'a>,
    pub subscription: Option<Uuid>,
}

impl<'a> Arn<'a> {
    pub fn parse(parameter: &str, text: &'a Option<String>) -> Result<Self, AwsError> {
        let parts: Vec<_> = required(parameter, text)?.splitn(7, ':').collect();
        let ["arn", _, "sns", region, account, name, ref rest @ ..] = parts[..] else {
            let short =
                format!("{parameter} Reason: An ARN must have at least 6 elements, not {}", parts.len());
            return Err(invalid(if parts.len() < 6 { &short } else { parameter }));
        };
        let subscription = rest.first().map(|id| id.parse()).transpose();
        match (account.parse(), subscription) {
            (Ok(account), Ok(subscription))
                if is_topic_name(name) && subscription.is_some() == (parameter == "SubscriptionArn") =>
            {
                Ok(Self { region, topic: QueueName { account, kind: TOPIC, name }, subscription })
            }
            _ => Err(invalid(parameter)),
        }
    }

    pub fn in_call(call: &Call, parameter: &str, text: &'a Option<String>) -> Result<Self, AwsError> {
        Some(Self::parse(parameter, text)?)
            .filter(|arn| arn.region == call.region.name)
            .ok_or_else(|| invalid(parameter))
    }

    /// Asks no policy: whoever may act on a subscription is for the caller to say.
    pub async fn find(self, gateway: &Gateway, id: Uuid) -> Result<(Arc<Queue>, Subscription), Failure> {
        let missing = || Failure::from(Error::Missing(Kind::OUTBOX));
        let owner = gateway.directory.active_owner(self.topic.account).await?.ok_or_else(missing)?;
        let cell = &gateway.region(self.region)?.site_of(&owner)?.cell;
        let topic = match cell.queue(owner.account.owner(), TOPIC, self.topic.name).await {
            Err(Error::Missing(_)) => return Err(missing()),
            found => found?,
        };
        let subscription = cell.subscription(&topic, Which::Id(id)).await?.ok_or_else(missing)?;
        Ok((topic, subscription))
    }
}

pub fn topic_named<'a>(call: &Call, text: &'a Option<String>) -> Result<QueueName<'a>, AwsError> {
    Ok(Arn::in_call(call, "TopicArn", text)?.topic)
}

pub fn topic_arn(topic: &Queue) -> String {
    QueueName::of(topic).arn(&topic.cell().region)
}

/// That of its topic, and its own.
pub fn arns(region: &str, subscription: &Subscription) -> (String, String) {
    let topic = QueueName { account: subscription.topic_owner, kind: TOPIC, name: &subscription.topic_name }
        .arn(region);
    let own = format!("{topic}:{}", subscription.id);
    (topic, own)
}

pub fn queue_address(arn: &str) -> Option<QueueAddress> {
    let ["arn", "aws", "sqs", region, account, name] = arn.split(':').collect::<Vec<_>>()[..] else {
        return None;
    };
    let account = account.parse().ok()?;
    is_queue_name(name).then(|| QueueAddress { region: region.into(), account, name: name.into() })
}

pub fn protocol_of(subscription: &Subscription) -> &'static str {
    match &subscription.terms.target {
        Target::Queue(_) => "sqs",
        Target::Url(url) if url.starts_with("https") => "https",
        Target::Url(_) => "http",
    }
}

pub fn endpoint_of(subscription: &Subscription) -> String {
    match &subscription.terms.target {
        Target::Queue(QueueAddress { region, account, name }) => {
            QueueName { account: *account, kind: Kind::QUEUE, name }.arn(region)
        }
        Target::Url(url) => without_password(url),
    }
}
