//! The operations on messages.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, StatusCode};
use postern_engine::{Change, Content, Honour, Message, NewMessage, Queue, Time};
use uuid::Uuid;

use super::error::{self as errors, AzureError, Result, malformed};
use super::{Context, reply};
use crate::call::{ReceiveOptions, seconds};
use crate::identity::Action;
use crate::server::{Response, http_date, no_content};
use crate::xml::Xml;

const LARGEST_TEXT: u32 = 65_536;
const WEEK: u32 = 7 * 86_400;
const MOST_MESSAGES: u32 = 32;
const NEVER: &str = "Fri, 31 Dec 9999 23:59:59 GMT";

fn date(time: Time) -> String {
    http_date(time.unix_seconds())
}

fn describe(xml: &mut Xml, id: Uuid, sent_at: Time, expires_at: Option<Time>) {
    xml.value("MessageId", id)
        .text("InsertionTime", &date(sent_at))
        .text("ExpirationTime", &expires_at.map_or(NEVER.into(), date));
}

impl Context<'_> {
    fn message_text(&self) -> Result<String> {
        let root = self.element("QueueMessage")?;
        let text = root.field("MessageText").map_err(malformed)?;
        Ok(text
            .ok_or_else(|| {
                errors::MISSING_NODE.error("The body needs a MessageText.").with("XmlNodeName", "MessageText")
            })?
            .into())
    }

    /// The receipt, if it was issued for the message that the URL names.
    fn receipt(&self, queue: &Queue) -> std::result::Result<&str, AzureError> {
        let receipt = self.parameters.required("popreceipt")?;
        if receipt.len() % 4 != 0
            || !receipt.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_".contains(&byte))
        {
            return Err(self.parameters.refuse(errors::BAD_PARAMETER, "popreceipt", "it is not base64"));
        }
        let named = self.address.message_id().and_then(|id| id.parse().ok());
        if named.is_some() && named == queue.cell().message_of(queue, receipt) {
            Ok(receipt)
        } else {
            Err(not_found())
        }
    }
}

fn not_found() -> AzureError {
    errors::NO_MESSAGE.error("The specified message does not exist.")
}

fn check_size(queue: &Queue, text: &str) -> std::result::Result<(), AzureError> {
    let limit = queue.settings.max_message_bytes.min(LARGEST_TEXT) as usize;
    if text.len() > limit { Err(errors::too_large(limit)) } else { Ok(()) }
}

pub async fn put(context: &Context<'_>) -> Result<Response> {
    let Context { call, parameters, .. } = context;
    let delay = parameters.number("visibilitytimeout", 0..=WEEK)?.unwrap_or(0);
    let life = match parameters.get("messagettl").map_or(Ok(WEEK as i32), str::parse) {
        Ok(-1) => Duration::MAX,
        Ok(life @ 1..) => seconds(life as u32),
        _ => {
            return Err(parameters
                .refuse(errors::BAD_PARAMETER, "messagettl", "it must be -1, or a positive 32-bit number")
                .into());
        }
    };
    if seconds(delay) >= life {
        return Err(parameters
            .refuse(errors::BAD_PARAMETER, "visibilitytimeout", "it must be less than messagettl")
            .into());
    }
    let content = Content {
        body: context.message_text()?.into(),
        sender: call.principal.public_id(),
        ..Default::default()
    };
    let messages = &[NewMessage {
        content,
        delay: Some(seconds(delay)),
        time_to_live: Some(life),
        with_receipt: true,
        ..Default::default()
    }];
    let store = |queue: Arc<Queue>| async move {
        check_size(&queue, &messages[0].content.body)?;
        Ok(call.send(&queue, messages).await?)
    };
    let sent = context.on_queue(Action::SendMessage, store).await?;
    Ok(reply(StatusCode::CREATED, "QueueMessagesList", |xml| {
        for sent in sent {
            xml.element("QueueMessage", |xml| {
                describe(xml, sent.id, sent.sent_at, (life != Duration::MAX).then(|| sent.sent_at + life));
                xml.text("PopReceipt", &sent.receipt.unwrap_or_default())
                    .text("TimeNextVisible", &date(sent.sent_at + seconds(delay)));
            });
        }
    }))
}

pub async fn get(context: &Context<'_>) -> Result<Response> {
    let options = &ReceiveOptions {
        max_messages: context.parameters.number("numofmessages", 1..=MOST_MESSAGES)?.unwrap_or(1) as usize,
        hide_for: seconds(context.parameters.number("visibilitytimeout", 1..=WEEK)?.unwrap_or(30)),
        wait: Duration::ZERO,
        ..Default::default()
    };
    context
        .on_queue(Action::ReceiveMessage, |queue| async move {
            Ok(deliver(context.call.receive(&queue, options).await?))
        })
        .await
}

pub async fn peek(context: &Context<'_>) -> Result<Response> {
    let count = context.parameters.number("numofmessages", 1..=MOST_MESSAGES)?.unwrap_or(1);
    context
        .on_queue(
            Action::PeekMessage,
            |queue| async move { Ok(deliver(context.call.peek(&queue, count).await?)) },
        )
        .await
}

fn deliver(messages: Vec<Message>) -> Response {
    reply(StatusCode::OK, "QueueMessagesList", |xml| {
        for message in messages {
            xml.element("QueueMessage", |xml| {
                describe(xml, message.id, message.sent_at, message.expires_at);
                if !message.receipt.is_empty() {
                    xml.text("PopReceipt", &message.receipt)
                        .text("TimeNextVisible", &date(message.visible_at));
                }
                xml.value("DequeueCount", message.receive_count).text("MessageText", &message.content.body);
            });
        }
    })
}

pub async fn delete(context: &Context<'_>) -> Result<Response> {
    context
        .on_queue(Action::DeleteMessage, |queue| async move {
            match queue.cell().delete(&queue, &[context.receipt(&queue)?], Honour::Latest).await?[..] {
                [Ok(())] => Ok(no_content(StatusCode::NO_CONTENT)),
                _ => Err(not_found().into()),
            }
        })
        .await
}

pub async fn update(context: &Context<'_>) -> Result<Response> {
    context.parameters.required("visibilitytimeout")?;
    let hide_for = seconds(context.parameters.number("visibilitytimeout", 0..=WEEK)?.unwrap_or(0));
    let text = (!context.body.is_empty()).then(|| context.message_text()).transpose()?;
    let body = text.as_deref();
    context
        .on_queue(Action::ChangeMessageVisibility, |queue| async move {
            check_size(&queue, body.unwrap_or(""))?;
            let change = Change {
                receipt: context.receipt(&queue)?,
                hide_for,
                hide_limit: None,
                new_receipt: true,
                content: None,
            };
            let changed = context
                .call
                .change_one(&queue, change, body, Honour::Latest)
                .await?
                .map_err(|_| not_found())?;
            let mut response = no_content(StatusCode::NO_CONTENT);
            for (name, value) in
                [("x-ms-popreceipt", changed.receipt), ("x-ms-time-next-visible", date(changed.visible_at))]
            {
                HeaderValue::try_from(value).ok().map(|value| response.headers_mut().insert(name, value));
            }
            Ok(response)
        })
        .await
}

pub async fn clear(context: &Context<'_>) -> Result<Response> {
    context
        .on_queue(
            Action::PurgeQueue,
            |queue| async move { Ok(queue.cell().purge(&queue, Duration::ZERO).await?) },
        )
        .await?;
    Ok(no_content(StatusCode::NO_CONTENT))
}
