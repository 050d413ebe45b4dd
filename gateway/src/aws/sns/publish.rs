use postern_engine::{Content, Lacking, Queue};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::address::topic_named;
use super::invalid;
use crate::aws::batch::{self, Batch, BatchOutput};
use crate::aws::error::{self as errors, AwsError, Result};
use crate::aws::message_attributes::{AttributeValues, TRACE_HEADER, read_attribute};
use crate::aws::message_attributes::{sequence_number, trace_header};
use crate::aws::parameter::{missing, token};
use crate::call::Call;
use crate::identity::Action;
use crate::topics::Publication;
use crate::xml::is_xml_text;

pub const DEFAULT_LARGEST: u32 = 256 << 10;
const MOST_ATTRIBUTES: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Publish {
    id: Option<String>,
    topic_arn: Option<String>,
    target_arn: Option<String>,
    phone_number: Option<String>,
    #[serde(default)]
    message: String,
    subject: Option<String>,
    message_structure: Option<String>,
    #[serde(default)]
    message_attributes: AttributeValues,
    message_group_id: Option<String>,
    message_deduplication_id: Option<String>,
}

impl batch::Entry for Publish {
    fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Published {
    message_id: Uuid,
    sequence_number: Option<String>,
}

impl From<&Publication> for Published {
    fn from(Publication { head, .. }: &Publication) -> Self {
        Self { message_id: head.id, sequence_number: head.sequence.map(sequence_number) }
    }
}

pub async fn publish(call: &Call<'_>, input: Publish) -> Result<Published> {
    if input.phone_number.is_some() || input.target_arn.as_ref().is_some_and(|arn| arn.contains(":endpoint/"))
    {
        return Err(invalid("SMS and mobile push are not supported").into());
    }
    let (input, arn) = (&input, if input.topic_arn.is_some() { &input.topic_arn } else { &input.target_arn });
    call.on_queue(Action::Publish, topic_named(call, arn)?, |topic| async move {
        let mut publications = [input.read(call, &topic)?.0];
        call.publish(&topic, &mut publications).await?;
        Ok((&publications[0]).into())
    })
    .await
}

pub async fn publish_batch(call: &Call<'_>, input: Batch<Publish>) -> Result<BatchOutput<Published>> {
    let input = &input;
    call.on_queue(Action::Publish, topic_named(call, &input.topic_arn)?, |topic| async move {
        let entries = input.entries()?.iter().map(|entry| entry.read(call, &topic));
        let (mut publications, sizes): (Vec<_>, Vec<_>) = entries.collect::<Result<_, _>>()?;
        if sizes.iter().sum::<usize>() > topic.settings.max_message_bytes as usize {
            return Err(errors::SNS_BATCH_TOO_LONG
                .because("The messages together are longer than the topic's limit."));
        }
        call.publish(&topic, &mut publications).await?;
        Ok(input.output(publications.iter().map(|publication| Ok(publication.into())).collect()))
    })
    .await
}

/// Checks the group and the deduplication id against the topic's type, and derives the id if need be. The
/// error names the parameter as SNS does.
pub fn complete_ordering(topic: &Queue, content: &mut Content) -> Result<(), &'static str> {
    let Some(rules) = topic.settings.ordering else {
        let is_needless = content.deduplication_id.is_some();
        return if is_needless {
            Err("MessageDeduplicationId Reason: it is for FIFO topics only")
        } else {
            Ok(())
        };
    };
    rules.complete(content).map_err(|lacking| match lacking {
        Lacking::Group => "The MessageGroupId parameter is required for FIFO topics",
        Lacking::DeduplicationId => {
            "The topic should either have ContentBasedDeduplication enabled or MessageDeduplicationId provided explicitly"
        }
    })
}

impl Publish {
    /// Also returns its size.
    fn read(&self, call: &Call, topic: &Queue) -> Result<(Publication, usize), AwsError> {
        let attribute = |(name, value): (&String, &crate::aws::message_attributes::AttributeValue)| {
            value.data_type.as_ref().ok_or_else(|| missing("DataType"))?;
            let read = read_attribute(name, value).and_then(|read| {
                let is_array = || serde_json::from_slice::<Vec<Value>>(&read.value).is_ok();
                if read.data_type != "String.Array" || is_array() {
                    Ok(read)
                } else {
                    Err("is not a JSON array")
                }
            });
            read.map_err(|reason| {
                errors::SNS_BAD_VALUE.error(format!("The message attribute '{name:.256}' {reason}."))
            })
        };
        let mut content = Content {
            body: (&self.message).into(),
            attributes: self.message_attributes.iter().map(attribute).collect::<Result<_, _>>()?,
            sender: call.principal.public_id(),
            group: token("MessageGroupId", &self.message_group_id)?.map(String::from),
            deduplication_id: token("MessageDeduplicationId", &self.message_deduplication_id)?
                .map(String::from),
            properties: trace_header(call).map(|trace| (TRACE_HEADER.into(), trace)).into_iter().collect(),
        };
        let is_subject = |text: &String| {
            (1..=100).contains(&text.chars().count()) && !text.contains(char::is_control) && is_xml_text(text)
        };
        let size = content.size();
        for (is_wrong, reason) in [
            (self.message.is_empty(), "Empty message"),
            (size > topic.settings.max_message_bytes as usize, "Message too long"),
            (content.attributes.len() > MOST_ATTRIBUTES, "MessageAttributes Reason: there are more than 100"),
            (!self.subject.iter().all(is_subject), "Subject"),
        ] {
            if is_wrong {
                return Err(invalid(reason));
            }
        }
        complete_ordering(topic, &mut content).map_err(invalid)?;
        let mut publication = Publication::new(content);
        publication.head.subject.clone_from(&self.subject);
        self.read_structure(&mut publication)?;
        let is_text = publication
            .variants
            .values()
            .map(String::as_str)
            .chain([&*publication.content.body])
            .all(is_xml_text);
        match is_text {
            true => Ok((publication, size)),
            false => Err(invalid("Message Reason: it holds a character that no queue can deliver")),
        }
    }

    fn read_structure(&self, publication: &mut Publication) -> Result<(), AwsError> {
        match self.message_structure.as_deref() {
            Some("json") => {}
            None | Some("" | "string" | "raw" | "text") => return Ok(()),
            Some(_) => return Err(invalid("MessageStructure")),
        }
        let bodies: Map<_, _> = serde_json::from_str(&self.message)
            .map_err(|_| invalid("Message Structure - JSON message body failed to parse"))?;
        let body = |protocol: &str| bodies.get(protocol)?.as_str().map(String::from);
        publication.content.body = body("default")
            .ok_or_else(|| invalid("Message Structure - No default entry in JSON message body"))?
            .into();
        publication.variants.extend(
            ["sqs", "http", "https"]
                .into_iter()
                .filter_map(|protocol| Some((protocol.into(), body(protocol)?))),
        );
        Ok(())
    }
}
