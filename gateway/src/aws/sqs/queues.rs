//! The actions on queues themselves.

use std::time::Duration;

use postern_engine::{Creation, Listing, Ordering, Owner, Settings, Tags};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::address::{self, NAME_PATTERN, ORDERED_SUFFIX, is_queue_name};
use super::{attributes, redrive};
use crate::aws::attribute::{Attributes, boolean, check_tags};
use crate::aws::error::{self as errors, Result};
use crate::aws::json::Integer;
use crate::aws::parameter::{self, invalid};
use crate::aws::permissions::{self, Permission};
use crate::call::Call;
use crate::identity::Action;

/// Between purges, and between deleting a queue and making another of its name.
const COOLING_OFF: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct OnQueue {
    pub queue_url: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CreateQueue {
    queue_name: Option<String>,
    attributes: Option<Attributes>,
    #[serde(rename = "tags", alias = "Tags")]
    tags: Option<Tags>,
}

pub async fn create_queue(call: &Call<'_>, input: CreateQueue) -> Result<Value> {
    let name = input.queue_name.as_deref().ok_or_else(|| parameter::missing("QueueName"))?;
    let (attributes, tags) = (input.attributes.unwrap_or_default(), input.tags.unwrap_or_default());
    let ordered =
        attributes.get("FifoQueue").map(|value| boolean("FifoQueue", value)).transpose()? == Some(true);
    if !is_queue_name(name) || name.ends_with(ORDERED_SUFFIX) != ordered {
        let rule = "a name is 1 to 80 letters, digits, hyphens and underscores, and ends in .fifo exactly when FifoQueue is true";
        return Err(invalid("QueueName", rule).into());
    }
    call.authorize(Action::CreateQueue, Some(call.own_queue(name)), None)?;
    check_tags(&tags)?;
    let defaults = Settings { ordering: ordered.then(Ordering::default), ..Default::default() };
    let settings = attributes::apply(call, defaults, &attributes)?;
    redrive::check_target(call, Action::CreateQueue, name, &settings, redrive::refuse).await?;

    let queue = match call.create(Action::CreateQueue, name, &settings, &tags, COOLING_OFF).await? {
        Creation::New(queue) => queue,
        // Only the attributes that were supplied are compared.
        Creation::Existing(queue)
            if attributes::apply(call, queue.settings.clone(), &attributes)
                .is_ok_and(|s| s == queue.settings) =>
        {
            queue
        }
        Creation::Existing(_) => {
            return Err(errors::QUEUE_EXISTS.because(
                "A queue already exists with the same name and a different value for an attribute.",
            ));
        }
    };
    Ok(json!({ "QueueUrl": address::url(call, &queue) }))
}

pub async fn delete_queue(call: &Call<'_>, input: OnQueue) -> Result<()> {
    Ok(call.delete(Action::DeleteQueue, address::from_url(call, &input.queue_url)?).await?)
}

pub async fn purge_queue(call: &Call<'_>, input: OnQueue) -> Result<()> {
    call.on_queue(Action::PurgeQueue, address::from_url(call, &input.queue_url)?, |queue| async move {
        Ok(queue.cell().purge(&queue, COOLING_OFF).await?)
    })
    .await
}

pub async fn add_permission(call: &Call<'_>, input: Permission) -> Result<()> {
    permissions::add(call, Action::AddPermission, address::from_url(call, &input.queue_url)?, &input).await
}

pub async fn remove_permission(call: &Call<'_>, input: Permission) -> Result<()> {
    permissions::remove(call, Action::RemovePermission, address::from_url(call, &input.queue_url)?, &input)
        .await
}

#[derive(Deserialize)]
pub struct GetQueueUrl {
    #[serde(rename = "QueueName")]
    name: Option<String>,
    #[serde(rename = "QueueOwnerAWSAccountId")]
    owner: Option<String>,
}

pub async fn get_queue_url(call: &Call<'_>, input: GetQueueUrl) -> Result<Value> {
    let owner = input.owner.as_deref().filter(|owner| !owner.is_empty());
    let target = address::named(call, owner, parameter::required("QueueName", &input.name)?)?;
    call.on_queue(Action::GetQueueUrl, target, |queue| async move {
        Ok(json!({ "QueueUrl": address::url(call, &queue) }))
    })
    .await
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct List {
    queue_url: Option<String>,
    queue_name_prefix: Option<String>,
    max_results: Option<Integer>,
    next_token: Option<String>,
}

impl List {
    /// The URLs go under `key`.
    async fn page(
        &self,
        call: &Call<'_>,
        owner: Owner,
        listing: Listing<'_>,
        key: &str,
    ) -> Result<Map<String, Value>> {
        let limit = parameter::number("MaxResults", self.max_results, 1..=1000)?;
        let after = parameter::read_page_token(&self.next_token, is_queue_name)?;
        let listing = Listing {
            after: &after,
            pattern: NAME_PATTERN,
            limit: limit.unwrap_or(1000) as usize,
            ..listing
        };
        let (queues, more) = call.list_queues(owner, listing).await?;
        let mut page =
            Map::from_iter([(key.into(), queues.iter().map(|queue| address::url(call, queue)).collect())]);
        if let Some(last) = queues.last().filter(|_| more && limit.is_some()) {
            page.insert("NextToken".into(), parameter::page_token(&last.name).into());
        }
        Ok(page)
    }
}

pub async fn list_queues(call: &Call<'_>, input: List) -> Result<Map<String, Value>> {
    call.authorize(Action::ListQueues, None, None)?;
    let listing = Listing { prefix: input.queue_name_prefix.as_deref().unwrap_or(""), ..Default::default() };
    let mut page = input.page(call, call.owner(), listing, "QueueUrls").await?;
    page.retain(|_, value| *value != json!([]));
    Ok(page)
}

pub async fn list_dead_letter_source_queues(call: &Call<'_>, input: List) -> Result<Map<String, Value>> {
    let input = &input;
    call.on_queue(
        Action::ListDeadLetterSourceQueues,
        address::from_url(call, &input.queue_url)?,
        |queue| async move {
            let listing = Listing { dead_letter_queue: Some(&queue.name), ..Default::default() };
            input.page(call, queue.owner, listing, "queueUrls").await
        },
    )
    .await
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct QueueAttributes {
    queue_url: Option<String>,
    attribute_names: Option<Vec<String>>,
    attributes: Option<Attributes>,
}

pub async fn get_queue_attributes(call: &Call<'_>, input: QueueAttributes) -> Result<Value> {
    let names = input.attribute_names.as_deref().unwrap_or_default();
    let is_wanted = |name: &str| names.iter().any(|wanted| wanted == name || wanted == "All");
    call.on_queue(
        Action::GetQueueAttributes,
        address::from_url(call, &input.queue_url)?,
        |queue| async move {
            let counts = if attributes::COUNTS.into_iter().any(is_wanted) {
                Some(queue.cell().counts(&queue).await?)
            } else {
                None
            };
            let all = attributes::read(call, &queue, counts);
            if let Some(name) =
                names.iter().find(|name| *name != "All" && !all.iter().any(|(known, _)| known == name))
            {
                return Err(attributes::unknown(name).into());
            }
            let wanted = all.into_iter().filter(|(name, _)| is_wanted(name));
            let wanted: Map<_, _> =
                wanted.filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
            Ok(if wanted.is_empty() { json!({}) } else { json!({ "Attributes": wanted }) })
        },
    )
    .await
}

pub async fn set_queue_attributes(call: &Call<'_>, input: QueueAttributes) -> Result<()> {
    let input = &input;
    call.on_queue(
        Action::SetQueueAttributes,
        address::from_url(call, &input.queue_url)?,
        |queue| async move {
            let attributes = input
                .attributes
                .as_ref()
                .filter(|all| !all.is_empty())
                .ok_or_else(|| parameter::missing("Attribute.Name"))?;
            let settings = attributes::apply(call, queue.settings.clone(), attributes)?;
            if attributes.contains_key("RedrivePolicy") {
                redrive::check_target(
                    call,
                    Action::SetQueueAttributes,
                    &queue.name,
                    &settings,
                    redrive::refuse,
                )
                .await?;
            }
            Ok(queue.cell().set_settings(&queue, &settings).await?)
        },
    )
    .await
}
