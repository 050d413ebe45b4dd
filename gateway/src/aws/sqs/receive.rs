use std::collections::BTreeMap;

use postern_engine::{Error, Message, Queue};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::address;
use crate::aws::error::Result;
use crate::aws::json::Integer;
use crate::aws::message_attributes::{
    AttributeValues, TRACE_HEADER, attributes_digest, body_digest, sequence_number,
};
use crate::aws::parameter::{self, LONGEST_VISIBILITY};
use crate::call::{Call, ReceiveOptions, seconds};
use crate::failure::Failure;
use crate::identity::Action;

const LONGEST_WAIT: u32 = 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Receive {
    queue_url: Option<String>,
    max_number_of_messages: Option<Integer>,
    wait_time_seconds: Option<Integer>,
    visibility_timeout: Option<Integer>,
    attribute_names: Option<Vec<String>>,
    message_system_attribute_names: Option<Vec<String>>,
    message_attribute_names: Option<Vec<String>>,
    receive_request_attempt_id: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Received {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    messages: Vec<Delivery>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Delivery {
    message_id: Uuid,
    receipt_handle: String,
    #[serde(rename = "MD5OfBody")]
    body_digest: String,
    body: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    attributes: BTreeMap<&'static str, String>,
    #[serde(rename = "MD5OfMessageAttributes", skip_serializing_if = "Option::is_none")]
    attributes_digest: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    message_attributes: AttributeValues,
}

pub async fn receive_message(call: &Call<'_>, input: Receive) -> Result<Received> {
    let input = &input;
    call.on_queue(Action::ReceiveMessage, address::from_url(call, &input.queue_url)?, |queue| async move {
        let settings = &queue.settings;
        let hide_for =
            parameter::number("VisibilityTimeout", input.visibility_timeout, 0..=LONGEST_VISIBILITY)?;
        let wait = parameter::number("WaitTimeSeconds", input.wait_time_seconds, 0..=LONGEST_WAIT)?;
        let options = ReceiveOptions {
            max_messages: parameter::number("MaxNumberOfMessages", input.max_number_of_messages, 1..=10)?
                .unwrap_or(1) as usize,
            hide_for: seconds(hide_for.unwrap_or(settings.visibility_seconds)),
            wait: seconds(wait.unwrap_or(settings.wait_seconds.min(LONGEST_WAIT))),
            attempt_id: parameter::token("ReceiveRequestAttemptId", &input.receive_request_attempt_id)?,
            tags: &[],
        };
        let messages = match call.receive(&queue, &options).await {
            Err(Failure::Engine(Error::InFlightLimit(_))) if queue.is_ordered() => Vec::new(),
            received => received?,
        };
        Ok(Received {
            messages: messages.into_iter().map(|message| input.delivery(call, &queue, message)).collect(),
        })
    })
    .await
}

impl Receive {
    fn delivery(&self, call: &Call, queue: &Queue, mut message: Message) -> Delivery {
        let attributes = self.system_attributes(call, queue, &message);
        let wanted = &mut message.content.attributes;
        wanted.retain(|attribute| {
            self.message_attribute_names.iter().flatten().any(|pattern| selects(pattern, &attribute.name))
        });
        wanted.sort_by(|a, b| a.name.cmp(&b.name));
        Delivery {
            message_id: message.id,
            receipt_handle: message.receipt,
            attributes,
            attributes_digest: attributes_digest(wanted),
            message_attributes: wanted
                .iter()
                .map(|attribute| (attribute.name.clone(), attribute.into()))
                .collect(),
            body_digest: body_digest(&message.content.body),
            body: message.content.body.into_string(),
        }
    }

    fn system_attributes(
        &self,
        call: &Call,
        queue: &Queue,
        message: &Message,
    ) -> BTreeMap<&'static str, String> {
        let names = self.attribute_names.iter().chain(&self.message_system_attribute_names).flatten();
        if names.clone().next().is_none() {
            return BTreeMap::new();
        }
        let content = &message.content;
        let deduplication_id = if message.origin.is_some() {
            Some(message.id.to_string())
        } else {
            content.deduplication_id.clone()
        };
        let all = [
            ("SenderId", Some(content.sender.clone())),
            ("SentTimestamp", Some(message.sent_at.unix_millis().to_string())),
            ("ApproximateReceiveCount", Some(message.receive_count.to_string())),
            (
                "ApproximateFirstReceiveTimestamp",
                message.first_received_at.map(|at| at.unix_millis().to_string()),
            ),
            ("MessageGroupId", content.group.clone()),
            ("MessageDeduplicationId", deduplication_id.filter(|_| queue.is_ordered())),
            ("SequenceNumber", message.sequence.map(sequence_number)),
            (TRACE_HEADER, content.properties.get(TRACE_HEADER).cloned()),
            (
                "DeadLetterQueueSourceArn",
                message.origin.as_ref().map(|name| address::arn(call, queue.owner.account, name)),
            ),
        ];
        let is_wanted = |name: &str| names.clone().any(|wanted| wanted == name || wanted == "All");
        all.into_iter()
            .filter(|(name, _)| is_wanted(name))
            .filter_map(|(name, value)| Some((name, value?)))
            .collect()
    }
}

/// In `prefix.*` the period is no part of the prefix.
fn selects(pattern: &str, name: &str) -> bool {
    matches!(pattern, "All" | "*")
        || pattern.strip_suffix(".*").map_or(pattern == name, |prefix| name.starts_with(prefix))
}
