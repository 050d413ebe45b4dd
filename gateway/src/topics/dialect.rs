//! What differs between the subscriptions of each protocol.

use std::time::Duration;

use bytes::Bytes;
use postern_engine::{Content, Queue, Result, Subscription};

use super::Publication;
use crate::alibaba::mns;
use crate::aws;
use crate::gateway::Gateway;

/// Set if the queue's own account subscribed it, with the right to send to it. It then needs no policy.
pub const APPROVED_NOTE: &str = "approved";

/// Set if only its parties may end it, and not whoever has its link.
pub const PROTECTED_NOTE: &str = "sns.ConfirmationWasAuthenticated";

/// The address at which the subscriber reached Postern. A publisher's `Host` must not decide where links lead.
pub const BASE_URL_NOTE: &str = "base_url";

/// The start of the links in a subscriber's notifications.
pub fn base_url(gateway: &Gateway, region: &str, subscription: &Subscription) -> String {
    let public = gateway.config.public_url.as_ref().map(|url| url.replace("{region}", region));
    public.or_else(|| subscription.terms.notes.get(BASE_URL_NOTE).cloned()).unwrap_or_default()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Sns,
    Mns,
}

/// How pushes to one subscriber are tried.
pub struct Retry {
    /// The wait after each failed attempt.
    pub delays: Vec<Duration>,
    pub timeout: Duration,
    /// Whether a refusal, such as 404, is tried again like a fault.
    pub repeats_refusals: bool,
    pub most_per_second: Option<u32>,
}

impl Dialect {
    pub fn of(subscription: &Subscription) -> Self {
        if mns::made_subscription(subscription) { Self::Mns } else { Self::Sns }
    }

    /// What a queue gets, as the subscriber or for its dead letters.
    pub async fn content(
        gateway: &Gateway,
        topic: &Queue,
        to: &Subscription,
        publication: &Publication,
    ) -> Result<Content> {
        match Self::of(to) {
            Self::Sns => aws::sns::notification::content(gateway, topic, to, publication).await,
            Self::Mns => Ok(mns::notification::content(to, publication)),
        }
    }

    pub async fn request(
        gateway: &Gateway,
        topic: &Queue,
        (to, url): (&Subscription, &str),
        publication: &Publication,
    ) -> Result<http::Result<http::Request<Bytes>>> {
        match Self::of(to) {
            Self::Sns => aws::sns::notification::request(gateway, topic, (to, url), publication).await,
            Self::Mns => {
                mns::notification::request(gateway, &topic.cell().region, (to, url), publication).await
            }
        }
    }

    pub fn retry(topic: &Queue, subscription: &Subscription) -> Retry {
        match Self::of(subscription) {
            Self::Sns => aws::sns::delivery_policy::effective(topic, subscription).retry(),
            Self::Mns => mns::notification::retry(subscription),
        }
    }
}
