use std::sync::Arc;

use postern_engine::{Content, LONGEST_DELAY_SECONDS, Lacking, NewMessage, Priority, Queue};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::address;
use crate::aws::batch::{self, Batch, BatchOutput, Outcomes};
use crate::aws::error::{self as errors, AwsError, Result};
use crate::aws::json::Integer;
use crate::aws::message_attributes::{
    AttributeValues, LONGEST_TRACE_HEADER, TRACE_HEADER, attributes_digest, body_digest, read_attributes,
    sequence_number, trace_header,
};
use crate::aws::parameter::{self, invalid};
use crate::call::{Call, merge_outcomes, seconds, split_outcomes};
use crate::identity::Action;
use crate::xml::is_xml_text;

const LARGEST_BATCH: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Send {
    queue_url: Option<String>,
    id: Option<String>,
    message_body: Option<String>,
    delay_seconds: Option<Integer>,
    message_attributes: Option<AttributeValues>,
    message_system_attributes: Option<AttributeValues>,
    message_group_id: Option<String>,
    message_deduplication_id: Option<String>,
}

impl batch::Entry for Send {
    fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }
}

#[derive(Serialize)]
pub struct Sent {
    #[serde(rename = "MessageId")]
    id: Uuid,
    #[serde(rename = "MD5OfMessageBody")]
    body_digest: String,
    #[serde(rename = "MD5OfMessageAttributes", skip_serializing_if = "Option::is_none")]
    attributes_digest: Option<String>,
    #[serde(rename = "MD5OfMessageSystemAttributes", skip_serializing_if = "Option::is_none")]
    system_attributes_digest: Option<String>,
    #[serde(rename = "SequenceNumber", skip_serializing_if = "Option::is_none")]
    sequence_number: Option<String>,
}

pub async fn send_message(call: &Call<'_>, input: Send) -> Result<Sent> {
    let entry = &input;
    call.on_queue(Action::SendMessage, address::from_url(call, &input.queue_url)?, |queue| async move {
        let message = entry.read(call, &queue)?;
        batch::only(send(call, &queue, [Ok(message)].into_iter()).await?)
    })
    .await
}

pub async fn send_message_batch(call: &Call<'_>, input: Batch<Send>) -> Result<BatchOutput<Sent>> {
    let input = &input;
    call.on_queue(Action::SendMessage, address::from_url(call, &input.queue_url)?, |queue| async move {
        let entries = input.entries()?;
        if let Some(error) = entries.iter().find_map(|entry| entry.check_ordering(&queue).err()) {
            return Err(errors::INVALID_PARAMETER.because(error.message));
        }
        let checked: Vec<_> = entries.iter().map(|entry| entry.read(call, &queue)).collect();
        let size = |(entry, checked): (&Send, &Result<Checked, _>)| {
            checked.as_ref().map_or(entry.message_body.as_ref().map_or(0, String::len), |(message, _)| {
                message.content.size()
            })
        };
        let total: usize = entries.iter().zip(&checked).map(size).sum();
        if total > LARGEST_BATCH {
            return Err(errors::BATCH_TOO_LONG
                .because(format!("A batch holds at most {LARGEST_BATCH} bytes. This one has {total}.")));
        }
        Ok(input.output(send(call, &queue, checked.into_iter()).await?))
    })
    .await
}

/// A message, and the digest of the system attributes that came with it.
type Checked = (NewMessage, Option<String>);

async fn send(
    call: &Call<'_>,
    queue: &Arc<Queue>,
    checked: impl Iterator<Item = Result<Checked, AwsError>>,
) -> Result<Outcomes<Sent>> {
    let (valid, checked) = split_outcomes(checked);
    let (messages, system_digests): (Vec<_>, Vec<_>) = valid.into_iter().unzip();
    // Before they are stored, so that no receiver needs to work them out again.
    let digests: Vec<_> = messages.iter().map(|message| body_digest(&message.content.body)).collect();
    let sent = call.send(queue, &messages).await?;
    // A duplicate gets the digests of its own request, since SDKs compare them with what they sent.
    let outputs = sent.into_iter().zip(&messages).zip(digests).zip(system_digests).map(
        |(((sent, message), body_digest), system_attributes_digest)| {
            Ok(Sent {
                id: sent.id,
                body_digest,
                attributes_digest: attributes_digest(&message.content.attributes),
                system_attributes_digest,
                sequence_number: sent.sequence.map(sequence_number),
            })
        },
    );
    Ok(merge_outcomes(checked, outputs))
}

fn lacks(lacking: Lacking) -> AwsError {
    match lacking {
        Lacking::Group => parameter::missing("MessageGroupId"),
        Lacking::DeduplicationId => errors::INVALID_PARAMETER.error(
            "The queue should either have ContentBasedDeduplication enabled or MessageDeduplicationId provided explicitly.",
        ),
    }
}

impl Send {
    fn check_ordering(&self, queue: &Queue) -> Result<(), AwsError> {
        let (has_group, has_id) = (self.message_group_id.is_some(), self.message_deduplication_id.is_some());
        queue.settings.ordering.map_or(Ok(()), |rules| rules.check(has_group, has_id).map_err(lacks))
    }

    fn read(&self, call: &Call, queue: &Queue) -> Result<Checked, AwsError> {
        let body = parameter::required("MessageBody", &self.message_body)?;
        self.check_ordering(queue)?;
        let delay = parameter::number("DelaySeconds", self.delay_seconds, 0..=900)?;
        let deduplication_id = parameter::token("MessageDeduplicationId", &self.message_deduplication_id)?;
        let content = Content {
            body: body.into(),
            attributes: read_attributes(&self.message_attributes)?,
            sender: call.principal.public_id(),
            group: parameter::token("MessageGroupId", &self.message_group_id)?.map(String::from),
            ..Default::default()
        };
        let largest = queue.settings.max_message_bytes;
        if content.size() > largest as usize {
            return Err(errors::INVALID_PARAMETER.error(format!(
                "One or more parameters are invalid. Reason: Message must be shorter than {largest} bytes."
            )));
        } else if !is_xml_text(body) {
            let allowed = "#x9 | #xA | #xD | #x20 to #xD7FF | #xE000 to #xFFFD | #x10000 to #x10FFFF";
            return Err(errors::INVALID_CONTENTS
                .error(format!("The message body holds a character outside {allowed}.")));
        }

        let mut message = NewMessage { content, ..Default::default() };
        if let Some(rules) = queue.settings.ordering {
            if delay.is_some_and(|delay| delay > 0) {
                return Err(invalid("DelaySeconds", "a FIFO queue has no delay for single messages"));
            }
            message.content.deduplication_id = deduplication_id.map(String::from);
            rules.complete(&mut message.content).map_err(lacks)?;
        } else if deduplication_id.is_some() {
            return Err(invalid(
                "MessageDeduplicationId",
                "it is for FIFO queues; use the attribute postern.idempotency_key",
            ));
        } else {
            message.delay = delay.map(seconds);
        }
        apply_reserved_attributes(&mut message, queue.is_ordered())?;
        let system_digest = self.read_trace_header(call, &mut message.content)?;
        Ok((message, system_digest))
    }

    fn read_trace_header(&self, call: &Call, content: &mut Content) -> Result<Option<String>, AwsError> {
        let attributes = read_attributes(&self.message_system_attributes)?;
        let trace = match &attributes[..] {
            [] => trace_header(call),
            [only]
                if only.name == TRACE_HEADER
                    && only.data_type == "String"
                    && only.value.len() <= LONGEST_TRACE_HEADER =>
            {
                Some(String::from_utf8_lossy(&only.value).into())
            }
            _ => {
                return Err(invalid(
                    "MessageSystemAttributes",
                    "only AWSTraceHeader can be set, as a String of up to 4096 bytes",
                ));
            }
        };
        content.properties.extend(trace.map(|trace| (TRACE_HEADER.into(), trace)));
        Ok(attributes_digest(&attributes))
    }
}

/// Attributes named `postern.*` reach what the engine has and SQS lacks. They stay on the message.
fn apply_reserved_attributes(message: &mut NewMessage, ordered: bool) -> Result<(), AwsError> {
    for attribute in &message.content.attributes {
        let Some(name) = attribute.name.strip_prefix("postern.") else { continue };
        let refuse = |reason: &str| {
            errors::INVALID_PARAMETER.error(format!("The message attribute '{}' {reason}.", attribute.name))
        };
        let text =
            std::str::from_utf8(&attribute.value).ok().filter(|_| !attribute.is_binary()).unwrap_or("");
        match name {
            _ if ordered => return Err(refuse("is for standard queues only")),
            "idempotency_key" if (1..=256).contains(&text.len()) => {
                message.content.deduplication_id = Some(text.into())
            }
            "idempotency_key" => return Err(refuse("must be text of up to 256 bytes")),
            "priority" => {
                let priority = text.parse().ok().and_then(Priority::new);
                message.priority =
                    priority.ok_or_else(|| refuse("must be a whole number from 1 (first) to 16 (last)"))?;
            }
            "delay_seconds" if message.delay.is_some_and(|delay| !delay.is_zero()) => {
                return Err(refuse("cannot be used with DelaySeconds"));
            }
            "delay_seconds" => {
                let delay = text.parse().ok().filter(|delay| *delay <= LONGEST_DELAY_SECONDS);
                message.delay = Some(seconds(
                    delay.ok_or_else(|| refuse("must be a whole number from 0 to 3456000 (40 days)"))?,
                ));
            }
            _ => {
                return Err(refuse(
                    "is not one of postern.idempotency_key, postern.priority and postern.delay_seconds",
                ));
            }
        }
    }
    Ok(())
}
