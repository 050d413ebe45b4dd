//! Sending dead letters back: one at once, or all by a task.

use std::sync::Arc;

use axum::Json;
use http::StatusCode;
use jiff::Timestamp;
use postern_engine::{Error, MoveStatus, MoveTask, Queue};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;
use uuid::Uuid;

use super::place::{InRegion, Place};
use super::problem::{Input, Path, Problem, Result};
use super::queue_settings::check_range;
use super::queues::{Named, on_queue};
use crate::call::Call;
use crate::failure::{Failure, Fault};
use crate::identity::Action;

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(start_redrive, list_redrives))
        .routes(routes!(cancel_redrive))
        .routes(routes!(redrive_one))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct Identified {
    /// The account's id or name.
    #[expect(dead_code, reason = "`Place` reads it")]
    account: String,
    pub name: String,
    #[param(value_type = String)]
    pub id: Uuid,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRedrive {
    /// By default, each message returns to the queue that it came from.
    destination: Option<String>,
    /// Messages a second, from 1 to 500. By default, as fast as they go.
    rate: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct Made {
    #[schema(value_type = String)]
    pub id: Uuid,
}

/// Start moving all dead letters back
#[utoipa::path(post, path = "/accounts/{account}/queues/{name}/redrives", params(Named, InRegion), request_body = NewRedrive, responses((status = 201, body = Made)))]
async fn start_redrive(
    place: Place,
    Path(Named { name, .. }): Path<Named>,
    Input(new): Input<NewRedrive>,
) -> Result<(StatusCode, Json<Made>)> {
    let (call, action, new) = (&place.call()?, Action::StartMessageMoveTask, &new);
    check_range("rate", new.rate, 1..=500)?;
    let id = on_queue(call, action, &name, |source| async move {
        let destination = match &new.destination {
            Some(name) => Some(find_destination(call, name).await?),
            None => None,
        };
        Ok(call.start_move_task(&source, destination.as_deref(), new.rate).await?)
    })
    .await?;
    place.audit("queue.redrive", &name).await;
    Ok((StatusCode::CREATED, Json(Made { id })))
}

#[derive(Serialize, ToSchema)]
struct Redrive {
    #[schema(value_type = String)]
    id: Uuid,
    /// `running`, `cancelling`, `cancelled`, `completed` or `failed`.
    status: &'static str,
    failure: Option<String>,
    destination: Option<String>,
    rate: Option<u32>,
    moved: u64,
    to_move: u64,
    started_at: Timestamp,
}

impl From<MoveTask> for Redrive {
    fn from(MoveTask { id, status, destination, rate, moved, to_move, started_at }: MoveTask) -> Self {
        let failure = match &status {
            MoveStatus::Failed(reason) => {
                Some(reason.clone().unwrap_or("a destination no longer exists".into()))
            }
            _ => None,
        };
        Self {
            id,
            status: status.name(),
            failure,
            destination,
            rate,
            moved,
            to_move,
            started_at: started_at.into(),
        }
    }
}

/// List the last ten redrives, newest first
#[utoipa::path(get, path = "/accounts/{account}/queues/{name}/redrives", params(Named, InRegion), responses((status = 200, body = Vec<Redrive>)))]
async fn list_redrives(place: Place, Path(Named { name, .. }): Path<Named>) -> Result<Json<Vec<Redrive>>> {
    on_queue(&place.call()?, Action::ListMessageMoveTasks, &name, |source| async move {
        Ok(Json(source.cell().move_tasks(&source).await?.into_iter().map(Redrive::from).collect()))
    })
    .await
}

/// Cancel a running redrive
#[utoipa::path(delete, path = "/accounts/{account}/queues/{name}/redrives/{id}", params(Identified, InRegion), responses((status = 204)))]
async fn cancel_redrive(
    place: Place,
    Path(Identified { name, id, .. }): Path<Identified>,
) -> Result<StatusCode> {
    on_queue(&place.call()?, Action::CancelMessageMoveTask, &name, |source| async move {
        Ok(source.cell().cancel_move_task(&source, id).await.map(|_| StatusCode::NO_CONTENT)?)
    })
    .await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Destination {
    /// By default, the queue that the message came from.
    destination: Option<String>,
}

/// Move one dead letter back
///
/// It gets a new id, and starts life again.
#[utoipa::path(post, path = "/accounts/{account}/queues/{name}/messages/{id}/redrive", params(Identified, InRegion), request_body = Destination, responses((status = 200, body = Made)))]
async fn redrive_one(
    place: Place,
    Path(Identified { name, id, .. }): Path<Identified>,
    Input(given): Input<Destination>,
) -> Result<Json<Made>> {
    let (call, action, given) = (&place.call()?, Action::StartMessageMoveTask, &given);
    let id = on_queue(call, action, &name, |source| async move {
        let destination = match &given.destination {
            Some(name) => name.clone(),
            None => call.home().origin_of(&source, id).await?,
        };
        let destination = find_destination(call, &destination).await?;
        Ok(call.home().move_one(&source, id, destination).await?)
    })
    .await?;
    place.audit("queue.redrive", &name).await;
    Ok(Json(Made { id }))
}

async fn find_destination(call: &Call<'_>, name: &str) -> Result<Arc<Queue>> {
    match on_queue(call, Action::StartMessageMoveTask, name, |queue| async { Ok(queue) }).await {
        Err(Fault::Common(Failure::Engine(Error::Missing(_)))) => {
            Err(Problem::in_field("destination", format!("there is no queue named {name}")))
        }
        found => found,
    }
}
