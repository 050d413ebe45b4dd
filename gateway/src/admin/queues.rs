//! Queues themselves.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use http::StatusCode;
use jiff::Timestamp;
use postern_engine::{Counts, Creation, Kind, Listing, Ordering, Point, Queue, Settings, Span, Tags};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::accounts::InAccount;
use super::place::{InRegion, Place};
use super::problem::{Input, Path, Problem, Query, Result};
use super::queue_settings::{self, QueueSettings, check_range};
use crate::aws::{ORDERED_SUFFIX, check_dead_letter_target, is_queue_name};
use crate::call::Call;
use crate::identity::Action;

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list_queues, create_queue))
        .routes(routes!(show_queue, set_queue, delete_queue))
        .routes(routes!(purge_queue))
        .routes(routes!(queue_history))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Named {
    /// The account's id or name.
    #[expect(dead_code, reason = "`Place` reads it")]
    account: String,
    pub name: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Search {
    /// Only names that hold this, in any case.
    search: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
    /// 50 by default, and 1000 at most.
    limit: Option<u32>,
    /// Whether to fill in each `sparkline`.
    sparklines: Option<bool>,
}

impl Search {
    pub fn listing<'a>(&'a self, kind: Kind, prefix: &'a str) -> Result<Listing<'a>> {
        check_range("limit", self.limit, 1..=1000)?;
        let (containing, after) = (self.search.as_deref().unwrap_or(""), self.after.as_deref().unwrap_or(""));
        Ok(Listing {
            kind,
            prefix,
            containing,
            after,
            limit: self.limit.unwrap_or(50) as usize,
            ..Default::default()
        })
    }

    /// A page of one kind, and its `next`.
    pub async fn page(
        &self,
        call: &Call<'_>,
        kind: Kind,
        prefix: &str,
    ) -> Result<(Vec<Queue>, Option<String>)> {
        let listing = self.listing(kind, prefix)?;
        let (queues, more) = call.list_queues(call.owner(), listing).await?;
        let next = queues.last().filter(|_| more).map(|last| last.name.clone());
        Ok((queues, next))
    }

    pub async fn sparklines(
        &self,
        call: &Call<'_>,
        queues: &[&Queue],
        of: fn(&Point) -> f64,
    ) -> Result<Vec<Vec<f64>>> {
        if self.sparklines != Some(true) {
            return Ok(vec![Vec::new(); queues.len()]);
        }
        let histories = call.home().histories(queues, Span::Hour).await?;
        Ok(histories.iter().map(|points| points.iter().map(of).collect()).collect())
    }
}

#[derive(Serialize, ToSchema)]
struct QueueSummary {
    name: String,
    fifo: bool,
    paused: bool,
    #[serde(flatten)]
    counts: Counts,
    /// Whether some queue sends its dead letters here.
    holds_dead_letters: bool,
    /// Ready messages, for each minute of the last hour.
    sparkline: Vec<f64>,
}

#[derive(Serialize, ToSchema)]
struct QueueList {
    queues: Vec<QueueSummary>,
    /// Null on the last page.
    next: Option<String>,
}

/// List queues, by name
#[utoipa::path(get, path = "/accounts/{account}/queues", params(InAccount, InRegion, Search), responses((status = 200, body = QueueList)))]
async fn list_queues(place: Place, Query(search): Query<Search>) -> Result<Json<QueueList>> {
    let call = &place.call()?;
    call.authorize(Action::ListQueues, None, None)?;
    let (page, next) = search.page(call, Kind::QUEUE, "").await?;
    let page: Vec<_> = page.iter().filter(|queue| call.may_describe(queue)).collect();
    let names: Vec<_> = page.iter().map(|queue| &*queue.name).collect();
    let (targets, counts, sparklines) = tokio::join!(
        call.home().dead_letter_targets(call.owner(), &names),
        call.home().rough_counts(&page),
        search.sparklines(call, &page, |point| point.ready as f64),
    );
    let (targets, counts, sparklines) = (targets?, counts?, sparklines?);
    let queues = page.iter().zip(counts).zip(sparklines).map(|((queue, counts), sparkline)| QueueSummary {
        name: queue.name.clone(),
        fifo: queue.is_ordered(),
        paused: queue.settings.paused,
        counts,
        holds_dead_letters: targets.contains(&queue.name),
        sparkline,
    });
    Ok(Json(QueueList { queues: queues.collect(), next }))
}

#[derive(Serialize, ToSchema)]
struct QueueDetail {
    name: String,
    /// As SQS clients use it.
    url: String,
    arn: String,
    fifo: bool,
    #[serde(flatten)]
    counts: Counts,
    settings: QueueSettings,
    tags: Tags,
    /// Up to 100 of the queues that send their dead letters here.
    dead_letter_sources: Vec<String>,
    created_at: Timestamp,
    modified_at: Timestamp,
}

async fn detail(call: &Call<'_>, name: &str) -> Result<Json<QueueDetail>> {
    let queue = call.home().queue(call.owner(), Kind::QUEUE, name).await?;
    let sources = Listing { dead_letter_queue: Some(name), limit: 100, ..Default::default() };
    Ok(Json(QueueDetail {
        name: name.into(),
        url: format!("{}/{}/{name}", call.base_url(), queue.owner.account),
        arn: call.own_queue(name).arn(&call.region.name),
        fifo: queue.is_ordered(),
        counts: call.home().counts(&queue).await?,
        settings: (&queue.settings).into(),
        tags: queue.tags.clone(),
        dead_letter_sources: call
            .list_queues(call.owner(), sources)
            .await?
            .0
            .into_iter()
            .map(|source| source.name)
            .collect(),
        created_at: queue.created_at.into(),
        modified_at: queue.modified_at.into(),
    }))
}

/// Runs `work` on one of the account's own queues.
pub async fn on_queue<T, F: Future<Output = Result<T>>>(
    call: &Call<'_>,
    action: Action,
    name: &str,
    work: impl Fn(Arc<Queue>) -> F,
) -> Result<T> {
    call.on_queue(action, call.own(action.kind(), name), work).await
}

async fn settings_with(
    call: &Call<'_>,
    action: Action,
    name: &str,
    old: Settings,
    changes: &Map<String, Value>,
) -> Result<Settings> {
    let settings = queue_settings::apply(old.clone(), changes)?;
    if settings.dead_letter != old.dead_letter {
        check_dead_letter_target(call, action, name, &settings, |reason| {
            Problem::in_field("dead_letter.queue", reason)
        })
        .await?;
    }
    Ok(settings)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewQueue {
    /// 1 to 80 letters, digits, hyphens and underscores. One that ends in `.fifo` makes a FIFO queue.
    name: String,
    #[serde(default)]
    #[schema(value_type = Option<QueueSettings>)]
    settings: Map<String, Value>,
}

/// Create a queue
#[utoipa::path(post, path = "/accounts/{account}/queues", params(InAccount, InRegion), request_body = NewQueue, responses((status = 201, body = QueueDetail)))]
async fn create_queue(
    place: Place,
    Input(NewQueue { name, settings }): Input<NewQueue>,
) -> Result<(StatusCode, Json<QueueDetail>)> {
    let call = &place.call()?;
    if !is_queue_name(&name) {
        return Err(Problem::in_field(
            "name",
            "it must be 1 to 80 letters, digits, hyphens and underscores, and may end in .fifo",
        ));
    }
    let defaults =
        Settings { ordering: name.ends_with(ORDERED_SUFFIX).then(Ordering::default), ..Default::default() };
    let settings = settings_with(call, Action::CreateQueue, &name, defaults, &settings).await?;
    require_new(call.create(Action::CreateQueue, &name, &settings, &Tags::new(), Duration::ZERO).await?)?;
    place.audit("queue.create", &name).await;
    Ok((StatusCode::CREATED, detail(call, &name).await?))
}

pub fn require_new(creation: Creation) -> Result<Arc<Queue>> {
    match creation {
        Creation::New(queue) => Ok(queue),
        Creation::Existing(queue) => {
            Err(Problem::taken(format!("a {} of this name already exists", queue.kind.noun())))
        }
    }
}

/// Show a queue
#[utoipa::path(get, path = "/accounts/{account}/queues/{name}", params(Named, InRegion), responses((status = 200, body = QueueDetail)))]
async fn show_queue(place: Place, Path(Named { name, .. }): Path<Named>) -> Result<Json<QueueDetail>> {
    let call = &place.call()?;
    on_queue(call, Action::GetQueueAttributes, &name, |_| detail(call, &name)).await
}

/// Change the settings that are named
#[utoipa::path(patch, path = "/accounts/{account}/queues/{name}", params(Named, InRegion), request_body = QueueSettings, responses((status = 200, body = QueueDetail)))]
async fn set_queue(
    place: Place,
    Path(Named { name, .. }): Path<Named>,
    Input(changes): Input<Map<String, Value>>,
) -> Result<Json<QueueDetail>> {
    let (call, changes, action) = (&place.call()?, &changes, Action::SetQueueAttributes);
    on_queue(call, action, &name, |queue| async move {
        let settings = settings_with(call, action, &queue.name, queue.settings.clone(), changes).await?;
        Ok(call.home().set_settings(&queue, &settings).await?)
    })
    .await?;
    place.audit("queue.set", &name).await;
    detail(call, &name).await
}

/// Delete a queue and its messages
#[utoipa::path(delete, path = "/accounts/{account}/queues/{name}", params(Named, InRegion), responses((status = 204)))]
async fn delete_queue(place: Place, Path(Named { name, .. }): Path<Named>) -> Result<StatusCode> {
    place.delete(Action::DeleteQueue, &name).await
}

/// Delete all of a queue's messages
#[utoipa::path(post, path = "/accounts/{account}/queues/{name}/purge", params(Named, InRegion), responses((status = 204)))]
async fn purge_queue(place: Place, Path(Named { name, .. }): Path<Named>) -> Result<StatusCode> {
    let purge = |queue: Arc<Queue>| async move { Ok(queue.cell().purge(&queue, Duration::ZERO).await?) };
    on_queue(&place.call()?, Action::PurgeQueue, &name, purge).await?;
    place.audit("queue.purge", &name).await;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    #[serde(default)]
    #[param(inline)]
    span: Span,
}

impl Period {
    pub async fn history(&self, call: &Call<'_>, action: Action, name: &str) -> Result<Json<Vec<Point>>> {
        on_queue(call, action, name, |queue| async move {
            Ok(Json(call.home().histories(&[&queue], self.span).await?.concat()))
        })
        .await
    }
}

/// Show a queue's rates, depth and age over the last hour or day
#[utoipa::path(get, path = "/accounts/{account}/queues/{name}/history", params(Named, InRegion, Period), responses((status = 200, body = Vec<Point>)))]
async fn queue_history(
    place: Place,
    Path(Named { name, .. }): Path<Named>,
    Query(period): Query<Period>,
) -> Result<Json<Vec<Point>>> {
    period.history(&place.call()?, Action::GetQueueAttributes, &name).await
}
