//! A topic's subscriptions. They need no confirmation, and reach the caller's own queues only.

use http::StatusCode;
use postern_engine::{
    Kind, Notes, Queue, QueueAddress, Subscription, SubscriptionState, Target, Terms, Which,
};

use super::notification::{FORMAT, FORMATS, STRATEGIES, STRATEGY};
use super::queues::{self, Page, check_name, created};
use super::{reply, topics};
use crate::alibaba::error::{self as errors, Result, invalid, malformed};
use crate::alibaba::input::Input;
use crate::call::Call;
use crate::identity::Action;
use crate::server::{Response, no_content};
use crate::topics::{
    APPROVED_NOTE, BASE_URL_NOTE, PROTECTED_NOTE, check_url, subscription_terms, without_password,
};
use crate::xml::Element;

/// As it was given: SDKs make up the region and account in a queue's endpoint.
const ENDPOINT: &str = "mns.Endpoint";
const TAG: &str = "mns.FilterTag";

pub fn made_subscription(subscription: &Subscription) -> bool {
    subscription.terms.notes.contains_key(ENDPOINT)
}

pub fn tag_wanted_by(subscription: &Subscription) -> Option<&str> {
    subscription.terms.notes.get(TAG).map(String::as_str)
}

fn url(call: &Call, topic: &str, name: &str) -> String {
    format!("{}/subscriptions/{name}", topics::url(call, topic))
}

fn choice<'a>(element: &'a Element, name: &str, allowed: &[&str]) -> Result<Option<&'a str>> {
    match element.field(name).map_err(malformed)?.map(str::trim).filter(|text| !text.is_empty()) {
        Some(other) if !allowed.contains(&other) => {
            Err(invalid(format!("{name} must be one of {}.", allowed.join(", "))).into())
        }
        chosen => Ok(chosen),
    }
}

fn read_target(call: &Call, endpoint: &str) -> Result<Target> {
    let refuse = |reason: &str| errors::BAD_ENDPOINT.because(format!("The Endpoint is not valid: {reason}."));
    if let Some((_, name)) = endpoint
        .strip_prefix("acs:mns:")
        .and_then(|rest| rest.split_once(":queues/"))
        .filter(|_| endpoint.len() <= 512)
    {
        let queue = queues::named(call, name)?;
        call.authorize(Action::SendMessage, Some(queue), None)?;
        return Ok(Target::Queue(QueueAddress {
            region: call.region.name.clone(),
            account: queue.account,
            name: name.into(),
        }));
    } else if !endpoint.starts_with("http") {
        return Err(refuse("only queues and HTTP endpoints are supported"));
    }
    check_url(&call.gateway.outbound, endpoint).map_err(refuse)?;
    Ok(Target::Url(endpoint.into()))
}

async fn find(topic: &Queue, name: &str) -> Result<Option<Subscription>> {
    check_name(name, "subscription", [errors::SUBSCRIPTION_NAME_LENGTH, errors::BAD_SUBSCRIPTION_NAME])?;
    Ok(topic
        .cell()
        .subscription(topic, Which::Name(name))
        .await?
        .filter(|found| found.state == SubscriptionState::Confirmed))
}

async fn require(topic: &Queue, name: &str) -> Result<Subscription> {
    Ok(find(topic, name).await?.ok_or(postern_engine::Error::Missing(Kind::OUTBOX))?)
}

pub async fn subscribe(call: &Call<'_>, topic: &str, name: &str, input: Input<'_>) -> Result<Response> {
    let element = input.element("Subscription")?;
    let endpoint = element.field("Endpoint").map_err(malformed)?.unwrap_or("").trim();
    let given = [
        (ENDPOINT, Some(endpoint)),
        (STRATEGY, choice(&element, "NotifyStrategy", &STRATEGIES)?.or(Some(STRATEGIES[0]))),
        (FORMAT, choice(&element, "NotifyContentFormat", &FORMATS)?.or(Some(FORMATS[0]))),
        (TAG, topics::tag(&element, "FilterTag")?),
    ];
    let mut notes: Notes =
        given.iter().filter_map(|(key, value)| Some(((*key).into(), (*value)?.into()))).collect();
    // The last keeps SNS's unsigned Unsubscribe away from it.
    notes.extend(
        [(APPROVED_NOTE, ""), (BASE_URL_NOTE, &*call.base_url()), (PROTECTED_NOTE, "true")]
            .map(|(key, value)| (key.into(), value.into())),
    );
    _ = call.request.trace.action.set(Action::Subscribe.name());
    let terms = &Terms { target: read_target(call, endpoint)?, dead_letter: None, relayed: false, notes };
    let is_new = call.on_queue(Action::Subscribe, topics::named(call, topic)?, |topic| async move {
        match find(&topic, name).await? {
            Some(old)
                if given
                    .iter()
                    .all(|(key, value)| old.terms.notes.get(*key).map(String::as_str) == *value) =>
            {
                Ok(false)
            }
            Some(_) => Err(errors::SUBSCRIPTION_EXISTS
                .because("A subscription of this name exists, with other settings.")),
            None => {
                let terms = subscription_terms(call.gateway, &topic, terms.clone());
                let new = Subscription::new(
                    &topic,
                    name.into(),
                    topic.owner.account,
                    SubscriptionState::Confirmed,
                    terms,
                );
                Ok(topic.cell().save_subscription(&topic, &new).await.map(|()| true)?)
            }
        }
    });
    Ok(created(is_new.await?, url(call, topic, name)).await)
}

pub async fn set(call: &Call<'_>, topic: &str, name: &str, input: Input<'_>) -> Result<Response> {
    let element = input.element("Subscription")?;
    let strategy = choice(&element, "NotifyStrategy", &STRATEGIES)?;
    call.on_queue(Action::SetSubscriptionAttributes, topics::named(call, topic)?, |topic| async move {
        let mut subscription = require(&topic, name).await?;
        subscription.terms.notes.extend(strategy.map(|strategy| (STRATEGY.into(), strategy.into())));
        topic.cell().save_subscription(&topic, &subscription).await?;
        Ok(no_content(StatusCode::NO_CONTENT))
    })
    .await
}

pub async fn get(call: &Call<'_>, topic: &str, name: &str) -> Result<Response> {
    call.on_queue(Action::GetSubscriptionAttributes, topics::named(call, topic)?, |topic| async move {
        let found = require(&topic, name).await?;
        let note = |key: &str| found.terms.notes.get(key).map_or("", String::as_str);
        Ok(reply(StatusCode::OK, "Subscription", |xml| {
            xml.text("SubscriptionName", name)
                .value("Subscriber", found.subscriber)
                .value("TopicOwner", found.topic_owner);
            xml.text("TopicName", &topic.name).text("Endpoint", &without_password(note(ENDPOINT)));
            xml.text("NotifyStrategy", note(STRATEGY)).text("NotifyContentFormat", note(FORMAT));
            tag_wanted_by(&found).map(|tag| xml.text("FilterTag", tag));
            xml.value("CreateTime", found.created_at.unix_seconds())
                .value("LastModifyTime", found.modified_at.unix_seconds());
        }))
    })
    .await
}

pub async fn unsubscribe(call: &Call<'_>, topic: &str, name: &str) -> Result<Response> {
    call.on_queue(Action::Unsubscribe, topics::named(call, topic)?, |topic| async move {
        if let Some(subscription) = find(&topic, name).await? {
            topic.cell().remove_subscription(&topic, subscription.id).await?;
        }
        Ok(no_content(StatusCode::NO_CONTENT))
    })
    .await
}

pub async fn list(call: &Call<'_>, topic: &str) -> Result<Response> {
    let page = &Page::of(call)?;
    call.on_queue(Action::ListSubscriptionsByTopic, topics::named(call, topic)?, |topic| async move {
        let mut found = topic.cell().subscriptions(&topic, page.prefix, page.after, page.limit + 1).await?;
        let next = (found.len() > page.limit).then(|| found[page.limit - 1].name.clone());
        found.truncate(page.limit);
        Ok(reply(StatusCode::OK, "Subscriptions", |xml| {
            for subscription in found.iter().filter(|each| made_subscription(each)) {
                xml.element("Subscription", |xml| {
                    _ = xml.text("SubscriptionURL", &url(call, &topic.name, &subscription.name))
                });
            }
            next.map(|name| xml.text("NextMarker", &name));
        }))
    })
    .await
}
