//! What a subscriber gets, in each of the three formats, and how a push is signed and retried.

use std::time::Duration;

use base64::prelude::*;
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, DATE};
use postern_engine::{Content, Result, Subscription};
use serde_json::{Map, Value};

use crate::alibaba::signature::CONTENT_MD5;
use crate::alibaba::{MNS, VERSION, digest};
use crate::gateway::Gateway;
use crate::server::http_date;
use crate::topics::{Hash, Publication, Retry, base_url};
use crate::xml::Xml;

pub const STRATEGY: &str = "mns.NotifyStrategy";
pub const FORMAT: &str = "mns.NotifyContentFormat";
/// The first of each is the default.
pub const STRATEGIES: [&str; 2] = ["BACKOFF_RETRY", "EXPONENTIAL_DECAY_RETRY"];
pub const FORMATS: [&str; 3] = ["XML", "JSON", "SIMPLIFIED"];

fn format_of(subscription: &Subscription) -> &str {
    subscription.terms.notes.get(FORMAT).map_or(FORMATS[0], String::as_str)
}

pub fn is_bare(subscription: &Subscription) -> bool {
    format_of(subscription) == FORMATS[2]
}

/// Each with its name in a document, and in the headers of a simplified push if it has one there.
fn fields(
    to: &Subscription,
    Publication { head, content, .. }: &Publication,
) -> Vec<(&'static str, Option<&'static str>, String)> {
    let all = [
        ("TopicOwner", Some("x-mns-topic-owner"), Some(to.topic_owner.to_string())),
        ("TopicName", Some("x-mns-topic-name"), Some(to.topic_name.clone())),
        ("Subscriber", Some("x-mns-subscriber"), Some(to.subscriber.to_string())),
        ("SubscriptionName", Some("x-mns-subscription-name"), Some(to.name.clone())),
        ("MessageId", Some("x-mns-message-id"), Some(head.id.to_string())),
        ("Message", None, Some(content.body.to_string())),
        ("MessageMD5", None, Some(digest(&content.body))),
        ("MessageTag", Some("x-mns-message-tag"), head.tag.clone()),
        ("PublishTime", Some("x-mns-publish-time"), Some(head.at.as_millisecond().to_string())),
    ];
    all.into_iter().filter_map(|(name, header, value)| Some((name, header, value?))).collect()
}

pub fn content(to: &Subscription, publication: &Publication) -> Content {
    let fields = || fields(to, publication).into_iter();
    let body = match format_of(to) {
        "XML" => Xml::document("Notification", MNS.namespace, |xml| {
            fields().for_each(|(name, _, value)| _ = xml.text(name, &value))
        }),
        "JSON" => {
            let mut object = Map::from_iter(fields().map(|(name, _, value)| (name.into(), value.into())));
            // A number, as in Alibaba's samples.
            object["PublishTime"] = publication.head.at.as_millisecond().into();
            Value::Object(object).to_string()
        }
        _ => publication.content.body.to_string(),
    };
    Content { body: body.into(), attributes: publication.content.attributes.clone(), ..Default::default() }
}

pub async fn request(
    gateway: &Gateway,
    region: &str,
    (to, url): (&Subscription, &str),
    publication: &Publication,
) -> Result<http::Result<http::Request<Bytes>>> {
    let body = content(to, publication).body;
    let has_path = url.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?']));
    let content_type = match format_of(to) {
        "XML" => "text/xml;charset=utf-8",
        "JSON" => "application/json;charset=utf-8",
        _ => "text/plain;charset=utf-8",
    };
    let date = http_date(jiff::Timestamp::now().as_second());
    let mut request = http::Request::post(if has_path { url.into() } else { format!("{url}/notifications") })
        .header(CONTENT_TYPE, content_type)
        .header(CONTENT_MD5, BASE64_STANDARD.encode(hex::encode(body.md5())))
        .header(DATE, &date)
        .header(MNS.version_header, VERSION)
        .header(MNS.request_id_header, uuid::Uuid::new_v4().to_string())
        .header(
            "x-mns-signing-cert-url",
            BASE64_STANDARD.encode(base_url(gateway, region, to) + &gateway.signer.path),
        );
    for (_, header, value) in fields(to, publication).into_iter().filter(|_| is_bare(to)) {
        if let Some(header) = header {
            request = request.header(header, value.as_bytes());
        }
    }
    let (mut head, body) = match request.body(Bytes::from(body.into_string())) {
        Ok(request) => request.into_parts(),
        unfit => return Ok(unfit),
    };
    let signature = gateway.signer.sign(Hash::Sha1, MNS.text_to_sign(&head, &date)).await?;
    head.headers.extend(signature.try_into().map(|signature| (AUTHORIZATION, signature)));
    Ok(Ok(http::Request::from_parts(head, body)))
}

pub fn retry(subscription: &Subscription) -> Retry {
    let seconds: Vec<u64> =
        match subscription.terms.notes.get(STRATEGY).is_some_and(|chosen| chosen == STRATEGIES[1]) {
            true => (0..176).map(|retry| 1 << u32::min(retry, 9)).collect(),
            false => (0..3).map(|_| rand::random_range(10..=20)).collect(),
        };
    let delays = seconds.into_iter().map(Duration::from_secs).collect();
    Retry { delays, timeout: Duration::from_secs(5), repeats_refusals: true, most_per_second: None }
}
