//! What a subscriber gets: the bare message, or a signed envelope.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, USER_AGENT};
use postern_engine::{Content, Queue, Result, Subscription};
use serde_json::{Map, Value, json};

use super::address::{arns, protocol_of};
use super::topic_attributes::SIGNATURE_VERSION;
use super::{RAW, delivery_policy};
use crate::aws::message_attributes::sequence_number;
use crate::gateway::Gateway;
use crate::topics::{Hash, Notice, Publication, base_url};

/// In the order in which they are signed.
const SIGNED: [&str; 8] =
    ["Message", "MessageId", "Subject", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type"];

fn type_of(notice: &Notice) -> &'static str {
    match notice {
        Notice::Notification => "Notification",
        Notice::Subscribed(_) => "SubscriptionConfirmation",
        Notice::Unsubscribed(_) => "UnsubscribeConfirmation",
    }
}

fn is_raw(to: &Subscription, publication: &Publication) -> bool {
    to.terms.notes.contains_key(RAW) && publication.head.notice == Notice::Notification
}

async fn envelope(
    gateway: &Gateway,
    topic: &Queue,
    to: &Subscription,
    publication: &Publication,
) -> Result<String> {
    let (head, region) = (&publication.head, &topic.cell().region);
    let ((topic_arn, arn), base) = (arns(region, to), base_url(gateway, region, to));
    let token = if let Notice::Subscribed(token) | Notice::Unsubscribed(token) = &head.notice {
        Some(&**token)
    } else {
        None
    };
    let (id, time) = (head.id.to_string(), format!("{:.3}", head.at));
    let sequence = head.sequence.map(sequence_number);
    let subscribe_url =
        token.map(|token| format!("{base}/?Action=ConfirmSubscription&TopicArn={topic_arn}&Token={token}"));
    let mut fields = vec![
        ("Type", Some(type_of(&head.notice))),
        ("MessageId", Some(&*id)),
        ("SequenceNumber", sequence.as_deref()),
        ("Token", token),
        ("TopicArn", Some(&*topic_arn)),
        ("Subject", head.subject.as_deref()),
        ("Message", Some(publication.body_for(protocol_of(to)))),
        ("SubscribeURL", subscribe_url.as_deref()),
        ("Timestamp", Some(&*time)),
    ];

    let certificate_url = [&*base, &gateway.signer.path].concat();
    if sequence.is_none() {
        let version = topic.settings.notes.get(SIGNATURE_VERSION).map_or("1", String::as_str);
        let sign = || {
            let present = |name| Some([name, "\n", fields.iter().find(|(key, _)| *key == name)?.1?, "\n"]);
            gateway.signer.sign(
                if version == "2" { Hash::Sha256 } else { Hash::Sha1 },
                SIGNED.into_iter().filter_map(present).flatten().collect(),
            )
        };
        let signature = publication.signature.get_or_try_init(sign).await?;
        fields.extend(
            [("SignatureVersion", version), ("Signature", signature), ("SigningCertURL", &certificate_url)]
                .map(|(key, text)| (key, Some(text))),
        );
    }
    let unsubscribe_url =
        token.is_none().then(|| format!("{base}/?Action=Unsubscribe&SubscriptionArn={arn}"));
    fields.push(("UnsubscribeURL", unsubscribe_url.as_deref()));

    let mut lines: Vec<_> = fields
        .iter()
        .filter_map(|(key, text)| Some(format!("  \"{key}\" : {}", Value::from((*text)?))))
        .collect();
    let attributes = publication.content.attributes.iter();
    let attributes = Map::from_iter(
        attributes.map(|each| (each.name.clone(), json!({ "Type": each.data_type, "Value": each.text() }))),
    );
    if !attributes.is_empty() {
        lines.push(format!("  \"MessageAttributes\" : {}", Value::Object(attributes)));
    }
    Ok(format!("{{\n{}\n}}", lines.join(",\n")))
}

pub async fn content(
    gateway: &Gateway,
    topic: &Queue,
    to: &Subscription,
    publication: &Publication,
) -> Result<Content> {
    let (body, attributes) = match is_raw(to, publication) {
        true => (publication.body_for(protocol_of(to)).into(), publication.content.attributes.clone()),
        false => (envelope(gateway, topic, to, publication).await?, Vec::new()),
    };
    Ok(Content { body: body.into(), attributes, ..Default::default() })
}

pub async fn request(
    gateway: &Gateway,
    topic: &Queue,
    (to, url): (&Subscription, &str),
    publication: &Publication,
) -> Result<http::Result<http::Request<Bytes>>> {
    let (head, (topic_arn, arn)) = (&publication.head, arns(&topic.cell().region, to));
    let policy = if head.notice == Notice::Notification {
        delivery_policy::effective(topic, to)
    } else {
        Default::default()
    };
    let mut request = http::Request::post(url)
        .header("x-amz-sns-message-type", type_of(&head.notice))
        .header("x-amz-sns-message-id", head.id.to_string())
        .header("x-amz-sns-topic-arn", topic_arn)
        .header(USER_AGENT, "Amazon Simple Notification Service Agent")
        .header(CONTENT_TYPE, policy.content_type());
    if !matches!(head.notice, Notice::Subscribed(_)) {
        request = request.header("x-amz-sns-subscription-arn", arn);
    }
    if is_raw(to, publication) {
        request = request.header("x-amz-sns-rawdelivery", "true");
    }
    Ok(request.body(content(gateway, topic, to, publication).await?.body.into_string().into()))
}
