//! A published message, before it has any subscriber's form.

use std::collections::BTreeMap;

use jiff::Timestamp;
use postern_engine::{Content, NewMessage};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use uuid::Uuid;

/// Holds the head of a publication that waits in an outbox.
const HEAD_PROPERTY: &str = "publication";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    #[default]
    Notification,
    /// Each with the token that confirms or restores the subscription.
    Subscribed(String),
    Unsubscribed(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Head {
    pub id: Uuid,
    pub at: Timestamp,
    pub notice: Notice,
    pub subject: Option<String>,
    pub tag: Option<String>,
    /// On an ordered topic.
    pub sequence: Option<i64>,
    pub deduplication_id: Option<String>,
}

#[derive(Default)]
pub struct Publication {
    pub head: Head,
    pub content: Content,
    /// Bodies that replace the usual one for the subscribers of one protocol, such as `sqs`.
    pub variants: BTreeMap<String, String>,
    /// The queues that get an envelope with the publish all get the same text, and share one signature.
    pub signature: OnceCell<String>,
}

impl Publication {
    pub fn new(content: Content) -> Self {
        let head = Head { id: Uuid::now_v7(), ..Default::default() };
        Self { head, content, ..Default::default() }
    }

    pub fn body_for(&self, protocol: &str) -> &str {
        self.variants.get(protocol).map_or(&self.content.body, String::as_str)
    }

    pub(super) fn for_outbox(&self, protocol: &str, ordered: bool) -> NewMessage {
        let mut content = Content {
            body: self.body_for(protocol).into(),
            // The topic has dropped the duplicates already.
            deduplication_id: ordered.then(|| self.head.id.to_string()),
            ..self.content.clone()
        };
        // A group would put an unordered outbox's messages in a band of their own, for nothing.
        let group = content.group.take_if(|_| !ordered);
        content.properties.insert(HEAD_PROPERTY.into(), serde_json::json!((&self.head, group)).to_string());
        NewMessage { content, ..Default::default() }
    }

    pub(super) fn from_outbox(mut content: Content) -> Self {
        let stored = content.properties.remove(HEAD_PROPERTY).unwrap_or_default();
        let (head, group): (Head, Option<String>) = serde_json::from_str(&stored).unwrap_or_default();
        content.group = content.group.or(group);
        Self { head, content, ..Default::default() }
    }
}
