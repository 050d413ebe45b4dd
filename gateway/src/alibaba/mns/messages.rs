//! The operations on messages. A batch and its single form share a URL.

use http::StatusCode;
use postern_engine::{Change, Honour, Message, NewMessage, Priority, Queue};

use super::{properties, reply};
use crate::alibaba::error::{self as errors, AlibabaError, Result, invalid, malformed, refused};
use crate::alibaba::input::{Input, LARGEST_BATCH, batch, number, receipts};
use crate::alibaba::{MNS, digest};
use crate::call::{Call, ReceiveOptions, merge_outcomes, seconds, split_outcomes};
use crate::identity::{Action, QueueName};
use crate::server::Response;
use crate::xml::{Element, Xml};

/// For one body, and for a batch's bodies together.
pub const LARGEST_MESSAGE: u32 = 65_536;
pub const LONGEST_DELAY: u32 = 7 * 86_400;
pub const LONGEST_VISIBILITY: u32 = 43_200;
pub const LONGEST_WAIT: u32 = 30;

pub async fn send(call: &Call<'_>, target: QueueName<'_>, root: &Element) -> Result<Response> {
    let (is_batch, entries) = &match root.name.as_str() {
        "Message" => (false, vec![root]),
        "Messages" => (true, batch(root, "Message")?),
        _ => return Err(invalid("The body must be a Message or Messages element.").into()),
    };
    call.on_queue(Action::SendMessage, target, |queue| async move {
        let (messages, mut checked) =
            split_outcomes(entries.iter().map(|entry| read_message(call, &queue, entry, !is_batch)));
        if !is_batch && let Some(Err(error)) = checked.pop_if(|outcome| outcome.is_err()) {
            return Err(error.into());
        } else if messages.iter().map(|message| message.content.body.len()).sum::<usize>()
            > LARGEST_MESSAGE as usize
        {
            return Err(invalid(format!(
                "The bodies of a batch have at most {LARGEST_MESSAGE} bytes in all."
            ))
            .into());
        }
        let digests: Vec<_> = messages.iter().map(|message| digest(&message.content.body)).collect();
        let sent = call.send(&queue, &messages).await?;
        let outcomes = merge_outcomes(checked, sent.into_iter().zip(digests).map(Ok));
        let status = if outcomes.iter().all(|outcome| outcome.is_ok()) {
            StatusCode::CREATED
        } else {
            StatusCode::INTERNAL_SERVER_ERROR
        };
        Ok(one_or_many(status, *is_batch, &outcomes, |xml, outcome| match outcome {
            Ok((sent, digest)) => {
                xml.value("MessageId", sent.id).text("MessageBodyMD5", digest);
                sent.receipt.as_ref().map(|receipt| xml.text("ReceiptHandle", receipt));
            }
            Err(error) => _ = xml.text("ErrorCode", error.code.name).text("ErrorMessage", &error.message),
        }))
    })
    .await
}

fn one_or_many<T>(status: StatusCode, is_batch: bool, items: &[T], write: impl Fn(&mut Xml, &T)) -> Response {
    match is_batch {
        true => reply(status, "Messages", |xml| {
            items.iter().for_each(|item| _ = xml.element("Message", |xml| write(xml, item)))
        }),
        false => reply(status, "Message", |xml| items.iter().for_each(|item| write(xml, item))),
    }
}

fn read_message(
    call: &Call,
    queue: &Queue,
    element: &Element,
    is_single: bool,
) -> Result<NewMessage, AlibabaError> {
    let field = |name| element.field(name).map_err(malformed);
    let content = properties::read_content(call, queue, element)?;
    let delay = number("DelaySeconds", field("DelaySeconds")?, 0..=LONGEST_DELAY)?
        .unwrap_or(queue.settings.delay_seconds);
    // The Go SDK sends 0 for none.
    let priority = number("Priority", field("Priority")?.filter(|text| *text != "0"), 1..=16)?;
    Ok(NewMessage {
        content,
        priority: priority.and_then(|level| Priority::new(level.into())).unwrap_or_default(),
        delay: Some(seconds(delay)),
        with_receipt: is_single && delay > 0,
        ..Default::default()
    })
}

pub async fn receive(call: &Call<'_>, target: QueueName<'_>, input: Input<'_>) -> Result<Response> {
    let (count, wait) =
        (input.number("numOfMessages", 1..=LARGEST_BATCH)?, input.number("waitseconds", 0..=LONGEST_WAIT)?);
    call.on_queue(Action::ReceiveMessage, target, |queue| async move {
        let options = ReceiveOptions {
            max_messages: count.unwrap_or(1) as usize,
            // A receipt counts only while its message is hidden.
            hide_for: seconds(queue.settings.visibility_seconds.max(1)),
            wait: seconds(wait.unwrap_or(queue.settings.wait_seconds)),
            ..Default::default()
        };
        Ok(deliver(call, &call.receive(&queue, &options).await?, count.is_some()))
    })
    .await
}

pub async fn peek(call: &Call<'_>, target: QueueName<'_>, input: Input<'_>) -> Result<Response> {
    let count = input.number("numOfMessages", 1..=LARGEST_BATCH)?;
    call.on_queue(Action::PeekMessage, target, |queue| async move {
        Ok(deliver(call, &call.peek(&queue, count.unwrap_or(1)).await?, count.is_some()))
    })
    .await
}

fn deliver(call: &Call, messages: &[Message], is_batch: bool) -> Response {
    if messages.is_empty() {
        return errors::no_message(&MNS, call.request);
    }
    one_or_many(StatusCode::OK, is_batch, messages, |xml, message| {
        let body = &message.content.body;
        xml.value("MessageId", message.id).text("MessageBodyMD5", &digest(body)).present("MessageBody", body);
        xml.value("EnqueueTime", message.sent_at.unix_millis());
        xml.value("FirstDequeueTime", message.first_received_at.unwrap_or(message.sent_at).unix_millis());
        xml.value("DequeueCount", message.receive_count).value("Priority", message.priority.level());
        if !message.receipt.is_empty() {
            xml.text("ReceiptHandle", &message.receipt)
                .value("NextVisibleTime", message.visible_at.unix_millis());
        }
        message.content.group.as_ref().map(|group| xml.text("MessageGroupId", group));
        properties::write(xml, &message.content);
    })
}

fn receipt<'a>(input: Input<'a>) -> Result<&'a str> {
    input
        .parameter("ReceiptHandle")
        .filter(|receipt| !receipt.is_empty())
        .ok_or_else(|| errors::NO_RECEIPT.because("The request needs a ReceiptHandle."))
}

pub async fn delete(call: &Call<'_>, target: QueueName<'_>, input: Input<'_>) -> Result<Response> {
    let (root, is_batch) = (input.element("ReceiptHandles")?, !input.body.is_empty());
    let receipts = &match is_batch {
        true => receipts(&root)?,
        false => vec![receipt(input)?],
    };
    if receipts.contains(&"") {
        return Err(errors::NO_RECEIPT.because("A ReceiptHandle is empty."));
    }
    let work = |queue: std::sync::Arc<Queue>| async move {
        Ok::<_, crate::failure::Fault<AlibabaError>>(
            queue.cell().delete(&queue, receipts, Honour::Held).await?,
        )
    };
    let results = call.on_queue(Action::DeleteMessage, target, work).await?;
    match results[..] {
        [Err(refusal)] if !is_batch => Err(refused(refusal).into()),
        _ => Ok(errors::settled(&MNS, receipts, results)),
    }
}

pub async fn change_visibility(call: &Call<'_>, target: QueueName<'_>, input: Input<'_>) -> Result<Response> {
    let (receipt, timeout) = (receipt(input)?, input.number("VisibilityTimeout", 0..=LONGEST_VISIBILITY)?);
    let timeout =
        timeout.ok_or_else(|| errors::NO_VISIBILITY.because("The request needs a VisibilityTimeout."))?;
    let change =
        &Change { receipt, hide_for: seconds(timeout), hide_limit: None, new_receipt: true, content: None };
    call.on_queue(Action::ChangeMessageVisibility, target, |queue| async move {
        let changed = call.change_one(&queue, *change, None, Honour::Held).await?.map_err(refused)?;
        Ok(reply(StatusCode::OK, "ChangeVisibility", |xml| {
            xml.text("ReceiptHandle", &changed.receipt)
                .value("NextVisibleTime", changed.visible_at.unix_millis());
        }))
    })
    .await
}
