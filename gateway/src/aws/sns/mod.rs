//! Amazon SNS: topics that fan out to queues and HTTP endpoints.

mod address;
mod confirmation;
pub mod delivery_policy;
mod filter;
pub mod notification;
mod publish;
mod subscription_attributes;
mod subscriptions;
mod topic_attributes;
mod topics;

pub use address::{endpoint_of, is_topic_name, protocol_of};
pub use confirmation::{UNSIGNED_ACTIONS, serve_unsigned};
pub use filter::Filter;
use postern_engine::{Error, Kind};
pub use publish::{DEFAULT_LARGEST, complete_ordering};
pub use subscription_attributes::{FILTER, RAW, filter_of, filters_body};
pub use subscriptions::subscribe;

use super::error::{self as errors, Result};
use super::query::Member;
use super::query::Shape::{Entries, Members};
use super::wire::{Input, Service, Wire, unknown_action};
use crate::call::Call;
use crate::failure::Failure;
use crate::server::Response;

const fn list(name: &'static str) -> Member {
    Member { name, spelling: name, shape: Members }
}

pub static SERVICE: Service = Service {
    name: "sns",
    xml_namespace: r#" xmlns="http://sns.amazonaws.com/doc/2010-03-31/""#,
    json_target: None,
    members: &[
        Member { name: "Attributes", spelling: "Attributes", shape: Entries("key", "value") },
        Member { name: "MessageAttributes", spelling: "MessageAttributes", shape: Entries("Name", "Value") },
        Member { name: "Entries", spelling: "PublishBatchRequestEntries", shape: Members },
        Member { name: "AWSAccountIds", spelling: "AWSAccountId", shape: Members },
        Member { name: "Actions", spelling: "ActionName", shape: Members },
        list("Tags"),
        list("TagKeys"),
        list("Topics"),
        list("Subscriptions"),
        list("Successful"),
        list("Failed"),
    ],
};

/// SNS's own name for an error of the checks that it shares with SQS.
pub fn translate(kind: errors::Kind, failure: Option<&Failure>) -> errors::Kind {
    use errors::*;
    let pairs = [
        (INVALID_PARAMETER, SNS_INVALID_PARAMETER),
        (INVALID_ATTRIBUTE_VALUE, SNS_INVALID_PARAMETER),
        (OVER_LIMIT, SNS_INVALID_PARAMETER),
        (MISSING_PARAMETER, VALIDATION),
        (DENIED, SNS_DENIED),
        (THROTTLED, SNS_THROTTLED),
        (INTERNAL, SNS_INTERNAL),
        (NO_SUCH_QUEUE, SNS_NOT_FOUND),
        (NOT_FOUND, SNS_NOT_FOUND),
        (EMPTY_BATCH, SNS_EMPTY_BATCH),
        (TOO_MANY_ENTRIES, SNS_TOO_MANY_ENTRIES),
        (REPEATED_ENTRY_ID, SNS_REPEATED_ENTRY_ID),
        (INVALID_ENTRY_ID, SNS_INVALID_ENTRY_ID),
    ];
    match failure {
        Some(Failure::Engine(Error::TooMany(..))) => SNS_TOPIC_LIMIT,
        Some(Failure::Engine(Error::Limit(postern_engine::Kind::OUTBOX, _))) => SNS_SUBSCRIPTION_LIMIT,
        Some(Failure::OverQuota { .. }) => OVER_LIMIT,
        _ => pairs.iter().find(|(shared, _)| *shared == kind).map_or(kind, |(_, own)| *own),
    }
}

fn invalid(reason: impl std::fmt::Display) -> errors::AwsError {
    errors::SNS_INVALID_PARAMETER.error(format!("Invalid parameter: {reason}"))
}

pub async fn serve(call: &Call<'_>, Input { action, members }: Input<'_>, wire: &Wire) -> Result<Response> {
    let is_for_other_channels = ["SMS", "Phone", "Platform", "Endpoint", "Origination", "DataProtection"];
    if is_for_other_channels.iter().any(|word| action.contains(word)) {
        return Err(errors::UNKNOWN_ACTION.because(format!(
            "{action:.100} is not supported: topics deliver to queues and HTTP endpoints only."
        )));
    }
    super::wire::actions! { call, action, members, wire;
        "Publish" => publish::publish,
        "PublishBatch" => publish::publish_batch,
        "CreateTopic" => topics::create,
        "DeleteTopic" => topics::delete,
        "ListTopics" => topics::list,
        "GetTopicAttributes" => topic_attributes::get,
        "SetTopicAttributes" => topic_attributes::set,
        "AddPermission" => topics::add_permission,
        "RemovePermission" => topics::remove_permission,
        "TagResource" => topics::tag,
        "UntagResource" => topics::untag,
        "ListTagsForResource" => topics::list_tags,
        "Subscribe" => subscriptions::subscribe_action,
        "ListSubscriptions" => subscriptions::list,
        "ListSubscriptionsByTopic" => subscriptions::list_by_topic,
        "GetSubscriptionAttributes" => subscription_attributes::get,
        "SetSubscriptionAttributes" => subscription_attributes::set,
        "ConfirmSubscription" => confirmation::confirm_signed,
        "Unsubscribe" => confirmation::unsubscribe_signed,
    }
}

const TOPIC: Kind = Kind::TOPIC;
