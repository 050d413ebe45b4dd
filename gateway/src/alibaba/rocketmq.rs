//! ApsaraMQ for RocketMQ's HTTP protocol. Its topics are the engine's streams, all on one path.

use std::time::Duration;

use http::{Method, StatusCode};
use postern_engine::{
    Content, Error, FIRST_ID_PROPERTY, Honour, Kind, Message, NewEntry, Queue, TAG_PROPERTY,
};

use super::error::{self as errors, AlibabaError, Result, invalid, malformed};
use super::input::{Input, LARGEST_BATCH, number, receipts};
use super::{ROCKETMQ, digest};
use crate::call::{Call, ReceiveOptions, seconds};
use crate::failure::{Failure, Fault};
use crate::identity::Action;
use crate::server::Response;

const LARGEST_MESSAGE: usize = 4 << 20;
/// For one that is scheduled, or awaits a decision.
const LARGEST_HELD_MESSAGE: usize = 64 << 10;
const LARGEST_PROPERTIES: usize = 16 << 10;
const LONGEST_TAG: usize = 128;
const LONGEST_SCHEDULE: Duration = Duration::from_secs(40 * 86_400);
/// Holds the properties as one text, `k1:v1|k2:v2|`.
const PROPERTIES: &str = "rocketmq.properties";

pub async fn serve(call: &Call<'_>, path: &str, input: Input<'_>) -> Result<Response> {
    let stream = path
        .strip_prefix("/topics/")
        .and_then(|rest| rest.strip_suffix("/messages"))
        .filter(|name| !name.contains('/'));
    let stream = stream.ok_or_else(|| errors::BAD_URL.because("The path must be /topics/NAME/messages."))?;
    if let Some(instance) = input.parameter("ns").filter(|instance| !matches!(*instance, "" | "default")) {
        return Err(errors::NO_INSTANCE
            .because(format!("There is no instance {instance:.64}. Use default, or none.")));
    }
    let method = &call.request.head.method;
    if method == Method::POST {
        return publish(call, stream, input).await;
    }
    let group = input
        .parameter("consumer")
        .filter(|name| !name.is_empty())
        .ok_or_else(|| invalid("The request needs a consumer."))?;
    let group = &format!("{stream}/{group}");
    let result = match (method, input.parameter("trans").unwrap_or("")) {
        (&Method::GET, mode @ ("" | "order")) => consume(call, group, mode == "order", input).await,
        (&Method::GET, "pop") => check_back(call, stream, group, input).await,
        (&Method::DELETE, "") => acknowledge(call, group, input).await,
        (&Method::DELETE, decision @ ("commit" | "rollback")) => {
            decide(call, stream, decision == "commit", input).await
        }
        _ => Err(errors::BAD_URL.because("There is no such operation.")),
    };
    if let Err(Fault::Common(Failure::Engine(Error::Missing(Kind::GROUP)))) = result {
        call.home().queue(call.owner(), Kind::STREAM, stream).await?;
    }
    result
}

async fn publish(call: &Call<'_>, stream: &str, input: Input<'_>) -> Result<Response> {
    let message = &input.document()?;
    if message.name != "Message" {
        return Err(invalid("The body must be one Message element; there is no batch publish.").into());
    }
    call.on_queue(Action::Append, call.own(Kind::STREAM, stream), |stream| async move {
        let field = |name| message.field(name).map(Option::unwrap_or_default).map_err(malformed);
        let entry = read_entry(call, field("MessageBody")?, field("MessageTag")?, field("Properties")?)?;
        let body_digest = digest(&entry.content.body);
        let sent = call.append(&stream, entry).await?;
        Ok(ROCKETMQ.reply(StatusCode::CREATED, "Message", |xml| {
            xml.value("MessageId", sent.id).text("MessageBodyMD5", &body_digest);
            sent.receipt.as_ref().map(|receipt| xml.text("ReceiptHandle", receipt));
        }))
    })
    .await
}

fn read_entry(call: &Call, body: &str, tag: &str, properties: &str) -> Result<NewEntry, AlibabaError> {
    if properties.len() > LARGEST_PROPERTIES || tag.chars().count() > LONGEST_TAG {
        return Err(invalid(format!(
            "Properties have at most {LARGEST_PROPERTIES} bytes, and a tag {LONGEST_TAG} characters."
        )));
    }
    let property =
        |wanted: &str| properties.split('|').find_map(|pair| pair.strip_prefix(wanted)?.strip_prefix(':'));
    let due_at = property("__STARTDELIVERTIME").map(|text| {
        let due = text
            .parse()
            .ok()
            .and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok())
            .map(postern_engine::Time::from);
        due.filter(|due| *due <= call.home().now() + LONGEST_SCHEDULE).ok_or_else(|| {
            invalid("__STARTDELIVERTIME must be a time in milliseconds, at most 40 days ahead.")
        })
    });
    let (due_at, decide_within) =
        (due_at.transpose()?, number("__TransCheckT", property("__TransCheckT"), 1..=300)?.map(seconds));
    let largest =
        if due_at.is_some() || decide_within.is_some() { LARGEST_HELD_MESSAGE } else { LARGEST_MESSAGE };
    if !(1..=largest).contains(&body.len()) {
        return Err(invalid(format!("The MessageBody of this kind of message has 1 to {largest} bytes.")));
    }
    let kept = (!properties.is_empty()).then(|| (PROPERTIES.into(), properties.into()));
    Ok(NewEntry {
        content: Content {
            body: body.into(),
            sender: call.principal.public_id(),
            properties: kept.into_iter().collect(),
            ..Default::default()
        },
        tag: Some(tag).filter(|tag| !tag.is_empty()).map(String::from),
        key: property("__SHARDINGKEY").map(String::from),
        due_at,
        decide_within,
    })
}

async fn receive(
    call: &Call<'_>,
    from: &std::sync::Arc<Queue>,
    tags: &[&str],
    input: Input<'_>,
) -> Result<Response> {
    let options = ReceiveOptions {
        max_messages: input.number("numOfMessages", 1..=LARGEST_BATCH)?.unwrap_or(1) as usize,
        hide_for: seconds(from.settings.visibility_seconds),
        wait: seconds(input.number("waitseconds", 0..=30)?.unwrap_or(0)),
        tags,
        ..Default::default()
    };
    let messages = call.receive(from, &options).await?;
    if messages.is_empty() {
        return Ok(errors::no_message(&ROCKETMQ, call.request));
    }
    Ok(ROCKETMQ.reply(StatusCode::OK, "Messages", |xml| {
        messages.iter().for_each(|message| _ = xml.element("Message", |xml| describe(xml, message)))
    }))
}

fn describe(xml: &mut crate::xml::Xml, message: &Message) {
    let Content { body, properties, .. } = &message.content;
    match properties.get(FIRST_ID_PROPERTY) {
        Some(first) => xml.text("MessageId", first),
        None => xml.value("MessageId", message.id),
    };
    xml.text("MessageBodyMD5", &digest(body))
        .text("MessageBody", body)
        .text("ReceiptHandle", &message.receipt);
    xml.value("PublishTime", message.sent_at.unix_millis());
    xml.value("FirstConsumeTime", message.first_received_at.unwrap_or(message.sent_at).unix_millis());
    xml.value("NextConsumeTime", message.visible_at.unix_millis())
        .value("ConsumedTimes", message.receive_count);
    for (element, property) in [("MessageTag", TAG_PROPERTY), ("Properties", PROPERTIES)] {
        properties.get(property).map(|text| xml.text(element, text));
    }
}

async fn consume(call: &Call<'_>, group: &str, in_order: bool, input: Input<'_>) -> Result<Response> {
    let expression = input.parameter("tag").unwrap_or("");
    if expression.len() > 1024 {
        return Err(invalid("A tag expression has at most 1024 bytes.").into());
    }
    let mut tags: Vec<_> = expression.split("||").map(str::trim).filter(|tag| !tag.is_empty()).collect();
    if tags.contains(&"*") {
        tags.clear();
    }
    let tags = &tags;
    call.on_queue(Action::Consume, call.own(Kind::GROUP, group), |group| async move {
        if in_order && !group.is_ordered() {
            return Err(invalid("The topic keeps no order; create it with the type ordered.").into());
        }
        receive(call, &group, tags, input).await
    })
    .await
}

/// A publish names no group, so any group of the topic may fetch what is undecided.
async fn check_back(call: &Call<'_>, stream: &str, group: &str, input: Input<'_>) -> Result<Response> {
    call.on_queue(Action::Decide, call.own(Kind::STREAM, stream), |stream| async move {
        call.home().any_version_of(call.owner(), Kind::GROUP, group).await?;
        receive(call, &stream, &[], input).await
    })
    .await
}

async fn acknowledge(call: &Call<'_>, group: &str, input: Input<'_>) -> Result<Response> {
    let root = input.element("ReceiptHandles")?;
    let receipts = &receipts(&root)?;
    call.on_queue(Action::Acknowledge, call.own(Kind::GROUP, group), |group| async move {
        Ok(errors::settled(&ROCKETMQ, receipts, call.home().delete(&group, receipts, Honour::Held).await?))
    })
    .await
}

async fn decide(call: &Call<'_>, stream: &str, commit: bool, input: Input<'_>) -> Result<Response> {
    let root = input.element("ReceiptHandles")?;
    let receipt = root.field("ReceiptHandle").map_err(malformed)?.unwrap_or("").trim();
    call.on_queue(Action::Decide, call.own(Kind::STREAM, stream), |stream| async move {
        let results = match commit {
            true => vec![call.home().commit_entry(&stream, receipt).await?],
            false => call.home().delete(&stream, &[receipt], Honour::Held).await?,
        };
        Ok(errors::settled(&ROCKETMQ, &[receipt], results))
    })
    .await
}
