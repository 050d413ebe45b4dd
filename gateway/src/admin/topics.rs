//! Topics, publishing to them, and what could not be delivered.

use std::time::Duration;

use axum::Json;
use http::StatusCode;
use jiff::Timestamp;
use postern_engine::{
    Content, DeliveryFailure, Kind, Ordering, Point, Queue, Settings, SubscriptionCounts, Tags,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::accounts::InAccount;
use super::message_form::{AttributeForms, check_content, read_attributes};
use super::place::{InRegion, Place};
use super::problem::{Input, Path, Problem, Query, Result};
use super::queues::{Named, Period, Search, on_queue, require_new};
use super::redrives::Made;
use crate::aws::ORDERED_SUFFIX;
use crate::aws::sns::{DEFAULT_LARGEST, complete_ordering, is_topic_name};
use crate::call::Call;
use crate::identity::{Action, QueueName};
use crate::topics::Publication;

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list_topics, create_topic))
        .routes(routes!(show_topic, delete_topic))
        .routes(routes!(publish))
        .routes(routes!(topic_history))
        .routes(routes!(list_failures))
}

#[derive(Serialize, ToSchema)]
struct Topic {
    name: String,
    arn: String,
    fifo: bool,
    deduplicate_by_content: bool,
    max_message_bytes: u32,
    subscriptions: SubscriptionCounts,
    tags: Tags,
    created_at: Timestamp,
    /// In a listing, messages published a second, for each minute of the last hour.
    sparkline: Vec<f64>,
}

async fn describe(call: &Call<'_>, topics: &[&Queue], sparklines: Vec<Vec<f64>>) -> Result<Vec<Topic>> {
    let counts = call.home().subscription_counts(topics).await?;
    let described =
        topics.iter().zip(counts).zip(sparklines).map(|((topic, subscriptions), sparkline)| Topic {
            name: topic.name.clone(),
            arn: QueueName::of(topic).arn(&call.region.name),
            fifo: topic.is_ordered(),
            deduplicate_by_content: topic.settings.ordering.is_some_and(|rules| rules.deduplicate_by_content),
            max_message_bytes: topic.settings.max_message_bytes,
            subscriptions,
            tags: topic.tags.clone(),
            created_at: topic.created_at.into(),
            sparkline,
        });
    Ok(described.collect())
}

async fn describe_one(call: &Call<'_>, topic: &Queue) -> Result<Json<Topic>> {
    Ok(Json(describe(call, &[topic], vec![Vec::new()]).await?.remove(0)))
}

#[derive(Serialize, ToSchema)]
struct TopicList {
    topics: Vec<Topic>,
    /// Null on the last page.
    next: Option<String>,
}

/// List topics, by name
#[utoipa::path(get, path = "/accounts/{account}/topics", params(InAccount, InRegion, Search), responses((status = 200, body = TopicList)))]
async fn list_topics(place: Place, Query(search): Query<Search>) -> Result<Json<TopicList>> {
    let call = &place.call()?;
    call.authorize(Action::ListTopics, None, None)?;
    let (page, next) = search.page(call, Kind::TOPIC, "").await?;
    let page: Vec<_> = page.iter().filter(|topic| call.may_describe(topic)).collect();
    let sparklines = search.sparklines(call, &page, |point| point.added_per_second).await?;
    Ok(Json(TopicList { topics: describe(call, &page, sparklines).await?, next }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewTopic {
    /// 1 to 256 letters, digits, hyphens and underscores. One that ends in `.fifo` makes a FIFO topic.
    name: String,
    /// FIFO topics only: a message without a deduplication id gets one from its body.
    #[serde(default)]
    deduplicate_by_content: bool,
}

/// Create a topic
#[utoipa::path(post, path = "/accounts/{account}/topics", params(InAccount, InRegion), request_body = NewTopic, responses((status = 201, body = Topic)))]
async fn create_topic(
    place: Place,
    Input(NewTopic { name, deduplicate_by_content }): Input<NewTopic>,
) -> Result<(StatusCode, Json<Topic>)> {
    let call = &place.call()?;
    let ordering =
        name.ends_with(ORDERED_SUFFIX).then_some(Ordering { deduplicate_by_content, ..Default::default() });
    if !is_topic_name(&name) {
        return Err(Problem::in_field(
            "name",
            "it must be 1 to 256 letters, digits, hyphens and underscores, and may end in .fifo",
        ));
    } else if deduplicate_by_content && ordering.is_none() {
        return Err(Problem::in_field(
            "deduplicate_by_content",
            "it is for FIFO topics, whose names end in .fifo",
        ));
    }
    let settings = Settings { ordering, max_message_bytes: DEFAULT_LARGEST, ..Default::default() };
    let topic =
        require_new(call.create(Action::CreateTopic, &name, &settings, &Tags::new(), Duration::ZERO).await?)?;
    place.audit("topic.create", &name).await;
    Ok((StatusCode::CREATED, describe_one(call, &topic).await?))
}

/// Show a topic
#[utoipa::path(get, path = "/accounts/{account}/topics/{name}", params(Named, InRegion), responses((status = 200, body = Topic)))]
async fn show_topic(place: Place, Path(Named { name, .. }): Path<Named>) -> Result<Json<Topic>> {
    let call = &place.call()?;
    on_queue(call, Action::GetTopicAttributes, &name, |topic| async move { describe_one(call, &topic).await })
        .await
}

/// Delete a topic, its subscriptions, and what they have not delivered yet
#[utoipa::path(delete, path = "/accounts/{account}/topics/{name}", params(Named, InRegion), responses((status = 204)))]
async fn delete_topic(place: Place, Path(Named { name, .. }): Path<Named>) -> Result<StatusCode> {
    place.delete(Action::DeleteTopic, &name).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Announcement {
    #[serde(default)]
    body: String,
    #[serde(default)]
    attributes: AttributeForms,
    /// Up to 100 characters, for SNS's envelope.
    subject: Option<String>,
    /// What MNS subscriptions filter by: up to 16 characters.
    tag: Option<String>,
    /// Needed on a FIFO topic.
    group: Option<String>,
    /// Needed on a FIFO topic that does not deduplicate by content.
    deduplication_id: Option<String>,
}

impl Announcement {
    pub fn read(&self, call: &Call, topic: &Queue) -> Result<Publication> {
        let content = Content {
            body: (&self.body).into(),
            attributes: read_attributes(&self.attributes)?,
            sender: call.principal.public_id(),
            group: self.group.clone(),
            deduplication_id: self.deduplication_id.clone(),
            ..Default::default()
        };
        check_content(topic, &content)?;
        for (field, text, longest) in [("subject", &self.subject, 100), ("tag", &self.tag, 16)] {
            if text.as_ref().is_some_and(|text| {
                !(1..=longest).contains(&text.chars().count()) || text.contains(char::is_control)
            }) {
                return Err(Problem::in_field(
                    field,
                    format!("it must be one line of 1 to {longest} characters"),
                ));
            }
        }
        let mut publication = Publication::new(content);
        (publication.head.subject, publication.head.tag) = (self.subject.clone(), self.tag.clone());
        Ok(publication)
    }
}

/// Publish a message
#[utoipa::path(post, path = "/accounts/{account}/topics/{name}/messages", params(Named, InRegion), request_body = Announcement, responses((status = 200, body = Made)))]
async fn publish(
    place: Place,
    Path(Named { name, .. }): Path<Named>,
    Input(given): Input<Announcement>,
) -> Result<Json<Made>> {
    let (call, given) = (&place.call()?, &given);
    on_queue(call, Action::Publish, &name, |topic| async move {
        let mut publications = [given.read(call, &topic)?];
        let field = if topic.is_ordered() && given.group.is_none() { "group" } else { "deduplication_id" };
        let reason = if topic.is_ordered() { "a FIFO topic needs it" } else { "it is for FIFO topics only" };
        complete_ordering(&topic, &mut publications[0].content)
            .map_err(|_| Problem::in_field(field, reason))?;
        call.publish(&topic, &mut publications).await?;
        Ok(Json(Made { id: publications[0].head.id }))
    })
    .await
}

/// Show a topic's rate of publishing, as `added_per_second`, over the last hour or day
#[utoipa::path(get, path = "/accounts/{account}/topics/{name}/history", params(Named, InRegion, Period), responses((status = 200, body = Vec<Point>)))]
async fn topic_history(
    place: Place,
    Path(Named { name, .. }): Path<Named>,
    Query(period): Query<Period>,
) -> Result<Json<Vec<Point>>> {
    period.history(&place.call()?, Action::GetTopicAttributes, &name).await
}

/// List the last hundred failed deliveries, newest first
#[utoipa::path(get, path = "/accounts/{account}/topics/{name}/failures", params(Named, InRegion), responses((status = 200, body = Vec<DeliveryFailure>)))]
async fn list_failures(
    place: Place,
    Path(Named { name, .. }): Path<Named>,
) -> Result<Json<Vec<DeliveryFailure>>> {
    on_queue(&place.call()?, Action::GetTopicAttributes, &name, |topic| async move {
        Ok(Json(topic.cell().delivery_failures(&topic).await?))
    })
    .await
}
