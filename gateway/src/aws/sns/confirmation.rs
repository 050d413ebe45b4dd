//! Confirming and ending subscriptions. Both also arrive unsigned, from the links in a notification.

use std::num::NonZeroU32;
use std::sync::LazyLock;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use jiff::Timestamp;
use postern_engine::{AccountId, Error, Queue, Subscription, SubscriptionState, Target};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::address::{Arn, arns};
use super::subscription_attributes::denied;
use super::{TOPIC, invalid};
use crate::aws::attribute::boolean;
use crate::aws::error::{self as errors, Result};
use crate::aws::parameter::required;
use crate::aws::wire::{self, Wire};
use crate::call::{Call, until_current};
use crate::failure::Failure;
use crate::gateway::Gateway;
use crate::identity::Action;
use crate::server::Response;
use crate::topics::Notice;
use crate::topics::PROTECTED_NOTE;

pub const UNSIGNED_ACTIONS: [&str; 2] = ["ConfirmSubscription", "Unsubscribe"];
const TOKEN_SECONDS: i64 = 2 * 86_400;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Input {
    topic_arn: Option<String>,
    token: Option<String>,
    authenticate_on_unsubscribe: Option<String>,
    subscription_arn: Option<String>,
}

/// The subscription's id, when the token ends, and a digest of both, in hex.
fn token(gateway: &Gateway, id: Uuid, expires: i64) -> String {
    let fields = [&id.as_bytes()[..], &expires.to_be_bytes()].concat();
    hex::encode(&fields) + &hex::encode(gateway.control.keyring().digest("confirmation", &[&fields]))
}

fn read_token(gateway: &Gateway, text: &str) -> Option<Uuid> {
    let bytes = hex::decode(text).ok()?;
    let (id, rest) = bytes.split_first_chunk()?;
    let (id, expires) = (Uuid::from_bytes(*id), i64::from_be_bytes(*rest.first_chunk()?));
    verify_slices_are_equal(token(gateway, id, expires).as_bytes(), text.as_bytes()).ok()?;
    (Timestamp::now().as_second() < expires).then_some(id)
}

fn new_token(gateway: &Gateway, subscription: &Subscription) -> String {
    token(gateway, subscription.id, Timestamp::now().as_second() + TOKEN_SECONDS)
}

pub async fn request(gateway: &Gateway, topic: &Queue, to: &Subscription) -> Result<(), Failure> {
    let text = format!(
        "You have chosen to subscribe to the topic {}.\nTo confirm the subscription, visit the SubscribeURL included in this message.",
        arns(&topic.cell().region, to).0
    );
    gateway.notify(topic, to, Notice::Subscribed(new_token(gateway, to)), text).await
}

async fn confirm(gateway: &Gateway, caller: Option<AccountId>, arn: Arn<'_>, input: &Input) -> Result<Value> {
    let id = read_token(gateway, required("Token", &input.token)?).ok_or_else(|| invalid("Token"))?;
    let protect = input
        .authenticate_on_unsubscribe
        .as_ref()
        .map(|flag| boolean("AuthenticateOnUnsubscribe", flag))
        .transpose()?;
    if protect == Some(true) && caller.is_none() {
        return Err(errors::UNSIGNED.because("AuthenticateOnUnsubscribe needs a signed request."));
    }
    until_current(|| async {
        let (topic, mut subscription) = arn.find(gateway, id).await?;
        let is_new = subscription.state != SubscriptionState::Confirmed;
        if let Some(caller) =
            caller.filter(|_| protect == Some(true) && !subscription.terms.notes.contains_key(PROTECTED_NOTE))
        {
            subscription.terms.notes.insert(PROTECTED_NOTE.into(), "true".into());
            subscription.subscriber = caller;
        } else if !is_new {
            return Ok(subscription);
        }
        subscription.state = SubscriptionState::Confirmed;
        topic.cell().save_subscription(&topic, &subscription).await?;
        Ok::<_, Failure>(subscription)
    })
    .await
    .map(|subscription| json!({ "SubscriptionArn": arns(arn.region, &subscription).1 }))
    .map_err(Into::into)
}

async fn unsubscribe(gateway: &Gateway, caller: Option<AccountId>, arn: Arn<'_>) -> Result<()> {
    until_current(|| async {
        let (topic, mut subscription) = match arn.find(gateway, arn.subscription.unwrap_or_default()).await {
            Err(Failure::Engine(Error::Missing(_))) => return Ok(()),
            found => found?,
        };
        let is_party = caller.is_some_and(|caller| [subscription.subscriber, subscription.topic_owner].contains(&caller));
        match subscription.state {
            SubscriptionState::Cancelled => return Ok(()),
            SubscriptionState::Pending => return Err(invalid("SubscriptionArn Reason: Cannot unsubscribe a subscription that is pending confirmation").into()),
            _ if !is_party && subscription.terms.notes.contains_key(PROTECTED_NOTE) => return Err(denied(Action::Unsubscribe).into()),
            _ if caller == Some(subscription.subscriber) || (is_party && matches!(subscription.terms.target, Target::Queue(_))) => {
                return Ok(topic.cell().remove_subscription(&topic, subscription.id).await?);
            }
            // Someone else has ended it, so its endpoint is told, and may restore it.
            _ => subscription.state = SubscriptionState::Cancelled,
        }
        topic.cell().save_subscription(&topic, &subscription).await?;
        let text = format!(
            "You have chosen to deactivate subscription {}.\nTo cancel this operation and restore the subscription, visit the SubscribeURL included in this message.",
            arns(arn.region, &subscription).1
        );
        Ok(gateway.notify(&topic, &subscription, Notice::Unsubscribed(new_token(gateway, &subscription)), text).await?)
    })
    .await
}

pub async fn confirm_signed(call: &Call<'_>, input: Input) -> Result<Value> {
    let arn = Arn::in_call(call, "TopicArn", &input.topic_arn)?;
    call.authorize(Action::ConfirmSubscription, Some(call.own(TOPIC, arn.topic.name)), None)?;
    confirm(call.gateway, Some(call.principal.account()), arn, &input).await
}

pub async fn unsubscribe_signed(call: &Call<'_>, input: Input) -> Result<()> {
    let arn = Arn::in_call(call, "SubscriptionArn", &input.subscription_arn)?;
    call.authorize(Action::Unsubscribe, Some(call.own(TOPIC, arn.topic.name)), None)?;
    unsubscribe(call.gateway, Some(call.principal.account()), arn).await
}

pub async fn serve_unsigned(
    gateway: &Gateway,
    wire::Input { action, members }: wire::Input<'_>,
    wire: &Wire,
) -> Result<Response> {
    // Nobody's quota pays for these, and an ARN alone leads to the database. A token is checked before it does.
    static UNSUBSCRIBES: LazyLock<DefaultDirectRateLimiter> =
        LazyLock::new(|| RateLimiter::direct(Quota::per_second(NonZeroU32::new(100).expect("not zero"))));
    let input: Input = members.decode()?;
    if action == UNSIGNED_ACTIONS[0] {
        return Ok(wire.reply(
            &action,
            &confirm(gateway, None, Arn::parse("TopicArn", &input.topic_arn)?, &input).await?,
        ));
    }
    UNSUBSCRIBES.check().map_err(|_| Error::Overloaded)?;
    Ok(wire.reply(
        &action,
        &unsubscribe(gateway, None, Arn::parse("SubscriptionArn", &input.subscription_arn)?).await?,
    ))
}
