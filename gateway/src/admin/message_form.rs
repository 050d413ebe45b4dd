//! Messages as the admin API shows and takes them. What it shows, it takes back, so an export can be imported.

use std::collections::BTreeMap;

use jiff::Timestamp;
use postern_engine::{
    Attribute, Content, LONGEST_DELAY_SECONDS, Lacking, Message, MessageState, NewMessage, Priority, Queue,
    Time,
};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::problem::{Problem, Result};
use super::queue_settings::check_range;
use crate::aws::{attribute_from_text, is_token};
use crate::call::seconds;
use crate::xml::is_xml_text;

/// The most that any protocol can send.
const MOST_ATTRIBUTES: usize = 100;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "an attribute must be text, or an object with a type and a value")]
pub enum AttributeForm {
    Text(String),
    Typed {
        /// `String`, `Number` or `Binary`, with an optional `.label`.
        r#type: String,
        /// Base64 for a binary one.
        value: String,
    },
}

pub type AttributeForms = BTreeMap<String, AttributeForm>;

pub fn read_attributes(forms: &AttributeForms) -> Result<Vec<Attribute>> {
    if forms.len() > MOST_ATTRIBUTES {
        return Err(Problem::in_field("attributes", format!("a message has at most {MOST_ATTRIBUTES}")));
    }
    let read = |(name, form): (&String, &AttributeForm)| {
        let (data_type, value) = match form {
            AttributeForm::Text(value) => ("String", value),
            AttributeForm::Typed { r#type, value } => (&**r#type, value),
        };
        attribute_from_text(name, data_type, value)
            .map_err(|reason| Problem::in_field("attributes", format!("{name:.64} {reason}")))
    };
    forms.iter().map(read).collect()
}

pub fn check_content(queue: &Queue, content: &Content) -> Result<()> {
    let largest = queue.settings.max_message_bytes as usize;
    let properties = || content.properties.iter().flat_map(|(name, value)| [name, value]);
    let is_id = |id: &Option<String>| id.as_deref().is_none_or(is_token);
    let id_form = "it must be 1 to 128 letters, digits and punctuation marks";
    let checks = [
        (
            "body",
            content.size() <= largest,
            &*format!("with its attributes it is larger than the limit of {largest} bytes"),
        ),
        ("body", is_xml_text(&content.body), "it holds a control character, which no protocol can carry"),
        (
            "properties",
            properties().map(String::len).sum::<usize>() <= 64 << 10,
            "they are larger than 64 KiB",
        ),
        ("properties", properties().all(|text| is_xml_text(text)), "they hold a control character"),
        ("group", is_id(&content.group), id_form),
        ("deduplication_id", is_id(&content.deduplication_id), id_form),
    ];
    checks
        .iter()
        .find(|(_, passes, _)| !passes)
        .map_or(Ok(()), |(field, _, reason)| Err(Problem::in_field(field, reason)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    body: String,
    #[serde(default)]
    attributes: AttributeForms,
    /// Needed on a FIFO queue.
    group: Option<String>,
    /// A repeat within five minutes is dropped. Needed on a FIFO queue that does not deduplicate by content.
    deduplication_id: Option<String>,
    /// Standard queues only: from 1, which is received first, to 16.
    priority: Option<u32>,
    /// Standard queues only: up to 40 days.
    delay_seconds: Option<u32>,
    /// What protocols carry beside the attributes, such as trace context.
    #[serde(default)]
    properties: BTreeMap<String, String>,
    /// From an export. On a FIFO queue it stands in for `deduplication_id`.
    id: Option<String>,
    /// From an export. With the state `delayed`, it stands in for `delay_seconds`.
    visible_at: Option<Timestamp>,
    state: Option<MessageState>,
    #[serde(rename = "sent_at", default)]
    #[schema(ignore)]
    _sent_at: IgnoredAny,
    #[serde(rename = "receive_count", default)]
    #[schema(ignore)]
    _receive_count: IgnoredAny,
    #[serde(rename = "origin", default)]
    #[schema(ignore)]
    _origin: IgnoredAny,
    #[serde(rename = "receipt", default)]
    #[schema(ignore)]
    _receipt: IgnoredAny,
}

impl Draft {
    pub fn read(&self, queue: &Queue, sender: String) -> Result<NewMessage> {
        let refuse = |field, reason: &str| Err(Problem::in_field(field, reason));
        let ordering = queue.settings.ordering;
        let mut content = Content {
            body: (&self.body).into(),
            attributes: read_attributes(&self.attributes)?,
            sender,
            group: self.group.clone(),
            deduplication_id: self.deduplication_id.clone().or(ordering.and(self.id.clone())),
            properties: self.properties.clone(),
        };
        let priority = self.priority.map_or(Some(Priority::default()), |level| Priority::new(level.into()));
        check_range("delay_seconds", self.delay_seconds, 0..=LONGEST_DELAY_SECONDS)?;
        let due = self.visible_at.filter(|_| self.state == Some(MessageState::Delayed) && ordering.is_none());
        let until_due =
            due.map(|due| Time::from(due).since(queue.cell().now()).min(seconds(LONGEST_DELAY_SECONDS)));
        let delay = self.delay_seconds.map(seconds).or(until_due);

        check_content(queue, &content)?;
        match ordering.map(|rules| rules.complete(&mut content)) {
            Some(Err(Lacking::Group)) => return refuse("group", "a FIFO queue needs it"),
            Some(Err(Lacking::DeduplicationId)) => {
                return refuse("deduplication_id", "a FIFO queue needs it");
            }
            _ => {}
        }
        match priority {
            None => refuse("priority", "it must be from 1 to 16"),
            Some(other) if ordering.is_some() && other != Priority::default() => {
                refuse("priority", "a FIFO queue has none")
            }
            Some(_) if ordering.is_some() && delay.is_some() => {
                refuse("delay_seconds", "a FIFO queue has none for single messages")
            }
            Some(priority) => Ok(NewMessage { content, priority, delay, ..Default::default() }),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Shown {
    #[schema(value_type = String)]
    id: Uuid,
    body: String,
    attributes: AttributeForms,
    properties: BTreeMap<String, String>,
    group: Option<String>,
    priority: u8,
    state: MessageState,
    sent_at: Timestamp,
    /// When it became, or next becomes, ready.
    visible_at: Timestamp,
    receive_count: u32,
    /// For a dead letter, the queue that it came from.
    origin: Option<String>,
    /// Only from a receive.
    #[serde(skip_serializing_if = "Option::is_none")]
    receipt: Option<String>,
}

impl Shown {
    pub fn all(messages: Vec<Message>, now: Time) -> Vec<Self> {
        messages.into_iter().map(|message| Self::new(message, now)).collect()
    }

    fn new(message: Message, now: Time) -> Self {
        let form = |attribute: &Attribute| {
            (
                attribute.name.clone(),
                AttributeForm::Typed { r#type: attribute.data_type.clone(), value: attribute.text() },
            )
        };
        Self {
            state: MessageState::of(&message, now),
            id: message.id,
            attributes: message.content.attributes.iter().map(form).collect(),
            body: message.content.body.into_string(),
            properties: message.content.properties,
            group: message.content.group,
            priority: message.priority.level(),
            sent_at: message.sent_at.into(),
            visible_at: message.visible_at.into(),
            receive_count: message.receive_count,
            origin: message.origin,
            receipt: Some(message.receipt).filter(|receipt| !receipt.is_empty()),
        }
    }
}
