//! The three actions on message move tasks.

use base64::prelude::*;
use postern_engine::{Error, MoveStatus, MoveTask, Queue};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::address;
use crate::aws::error::{self as errors, AwsError, Result};
use crate::aws::json::Integer;
use crate::aws::parameter::{self, invalid};
use crate::call::Call;
use crate::failure::{Failure, Fault};
use crate::identity::Action;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Input {
    source_arn: Option<String>,
    destination_arn: Option<String>,
    max_number_of_messages_per_second: Option<Integer>,
    max_results: Option<Integer>,
    task_handle: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Handle {
    task_id: Uuid,
    source_arn: String,
}

fn handle(task_id: Uuid, source_arn: &str) -> String {
    BASE64_STANDARD.encode(json!(Handle { task_id, source_arn: source_arn.into() }).to_string())
}

/// As [`Call::on_queue`], with these actions' own error for a queue that does not exist.
async fn on_arn<T, F: Future<Output = Result<T>>>(
    call: &Call<'_>,
    action: Action,
    (parameter, arn): (&str, &str),
    work: impl Fn(std::sync::Arc<Queue>) -> F,
) -> Result<T> {
    let target = address::from_arn(call, arn)
        .ok_or_else(|| invalid(parameter, "it is not the ARN of a queue in this region"))?;
    call.on_queue(action, target, work).await.map_err(|fault| match fault {
        Fault::<AwsError>::Common(Failure::Engine(Error::Missing(_))) => errors::NOT_FOUND
            .because(format!("The resource that you specified for the {parameter} parameter doesn't exist.")),
        other => other,
    })
}

pub async fn start(call: &Call<'_>, input: Input) -> Result<Value> {
    let source_arn = parameter::required("SourceArn", &input.source_arn)?;
    let destination_arn = input.destination_arn.as_deref().filter(|arn| !arn.is_empty());
    let rate =
        parameter::number("MaxNumberOfMessagesPerSecond", input.max_number_of_messages_per_second, 1..=500)?;
    let action = Action::StartMessageMoveTask;
    on_arn(call, action, ("SourceArn", source_arn), |source| async move {
        let destination = match destination_arn {
            Some(arn) => {
                Some(on_arn(call, action, ("DestinationArn", arn), |queue| async { Ok(queue) }).await?)
            }
            None => None,
        };
        let id = call.start_move_task(&source, destination.as_deref(), rate).await?;
        Ok(json!({ "TaskHandle": handle(id, source_arn) }))
    })
    .await
}

pub async fn list(call: &Call<'_>, input: Input) -> Result<Value> {
    let source_arn = parameter::required("SourceArn", &input.source_arn)?;
    let most = parameter::number("MaxResults", input.max_results, 1..=10)?.unwrap_or(1) as usize;
    on_arn(call, Action::ListMessageMoveTasks, ("SourceArn", source_arn), |source| async move {
        let tasks = source.cell().move_tasks(&source).await?;
        let results: Vec<_> =
            tasks.into_iter().take(most).map(|task| describe(call, source_arn, task)).collect();
        Ok(json!({ "Results": results }))
    })
    .await
}

fn describe(call: &Call, source_arn: &str, task: MoveTask) -> Value {
    let status = task.status.name().to_uppercase();
    let failure = match task.status {
        MoveStatus::Failed(reason) => Some(reason.unwrap_or(errors::NO_SUCH_QUEUE.name.into())),
        _ => None,
    };
    let mut entry = json!({
        "TaskHandle": (status == "RUNNING").then(|| handle(task.id, source_arn)),
        "Status": status,
        "SourceArn": source_arn,
        "DestinationArn": task.destination.map(|name| address::arn(call, call.principal.account(), &name)),
        "MaxNumberOfMessagesPerSecond": task.rate,
        "ApproximateNumberOfMessagesMoved": task.moved,
        "ApproximateNumberOfMessagesToMove": task.to_move,
        "FailureReason": failure,
        "StartedTimestamp": task.started_at.unix_millis(),
    });
    entry.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
    entry
}

pub async fn cancel(call: &Call<'_>, input: Input) -> Result<Value> {
    let decoded =
        BASE64_STANDARD.decode(parameter::required("TaskHandle", &input.task_handle)?).unwrap_or_default();
    let Handle { task_id, source_arn } =
        serde_json::from_slice(&decoded).map_err(|_| invalid("TaskHandle", "it is not a task handle"))?;
    on_arn(call, Action::CancelMessageMoveTask, ("SourceArn", &source_arn), |source| async move {
        Ok(json!({ "ApproximateNumberOfMessagesMoved": source.cell().cancel_move_task(&source, task_id).await? }))
    })
    .await
}
