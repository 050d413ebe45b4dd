//! The actions on topics themselves.

use std::sync::Arc;
use std::time::Duration;

use postern_engine::{Creation, Error, Listing, Ordering, Queue, Settings, Tags};
use serde::Deserialize;
use serde_json::{Value, json};

use super::address::{Arn, is_topic_name, topic_arn, topic_named};
use super::{DEFAULT_LARGEST, TOPIC, invalid, topic_attributes};
use crate::aws::ORDERED_SUFFIX;
use crate::aws::attribute::{Attributes, boolean, check_tags};
use crate::aws::error::{self as errors, AwsError, Result};
use crate::aws::parameter::{page_token, read_page_token, required};
use crate::aws::permissions::{self, Permission};
use crate::call::Call;
use crate::failure::{Failure, Fault};
use crate::identity::Action;

pub const PAGE: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Input {
    name: Option<String>,
    topic_arn: Option<String>,
    resource_arn: Option<String>,
    attributes: Option<Attributes>,
    #[serde(default)]
    tags: Vec<Tag>,
    #[serde(default)]
    tag_keys: Vec<String>,
    next_token: Option<String>,
}

impl Input {
    fn tags_over(&self, mut tags: Tags) -> Result<Tags, AwsError> {
        let given: Tags = self.tags.iter().map(|tag| (tag.key.clone(), tag.value.clone())).collect();
        if given.len() < self.tags.len() {
            return Err(invalid("Tags Reason: Duplicated keys are not allowed."));
        }
        tags.extend(given);
        match check_tags(&tags) {
            Err(error) if tags.len() > 50 => Err(errors::SNS_TAG_LIMIT.error(error.message)),
            checked => checked.map(|()| tags),
        }
    }

    async fn on_resource<F: Future<Output = Result<Value>>>(
        &self,
        call: &Call<'_>,
        action: Action,
        work: impl Fn(Arc<Queue>) -> F,
    ) -> Result<Value> {
        match call.on_queue(action, Arn::in_call(call, "ResourceArn", &self.resource_arn)?.topic, work).await
        {
            Err(Fault::Common(Failure::Engine(Error::Missing(_)))) => {
                Err(errors::SNS_NO_RESOURCE.because("Resource does not exist"))
            }
            result => result,
        }
    }
}

pub async fn create(call: &Call<'_>, input: Input) -> Result<Value> {
    let (name, mut attributes) =
        (required("Name", &input.name)?, input.attributes.clone().unwrap_or_default());
    let ordered =
        attributes.remove("FifoTopic").map(|value| boolean("FifoTopic", &value)).transpose()? == Some(true);
    if !is_topic_name(name) || name.ends_with(ORDERED_SUFFIX) != ordered {
        return Err(invalid("Topic Name").into());
    }
    let apply = |settings| {
        attributes
            .iter()
            .try_fold(settings, |settings, (name, value)| topic_attributes::apply(settings, name, value))
    };
    let defaults = Settings {
        ordering: ordered.then(Ordering::default),
        max_message_bytes: DEFAULT_LARGEST,
        ..Default::default()
    };
    let (settings, tags) = (apply(defaults)?, input.tags_over(Tags::new())?);
    match call.create(Action::CreateTopic, name, &settings, &tags, Duration::ZERO).await? {
        Creation::Existing(topic) if apply(topic.settings.clone())? != topic.settings => {
            Err(invalid("Attributes Reason: Topic already exists with different attributes").into())
        }
        Creation::Existing(topic) if tags.iter().any(|(key, value)| topic.tags.get(key) != Some(value)) => {
            Err(invalid("Tags Reason: Topic already exists with different tags").into())
        }
        Creation::New(topic) | Creation::Existing(topic) => Ok(json!({ "TopicArn": topic_arn(&topic) })),
    }
}

pub async fn delete(call: &Call<'_>, input: Input) -> Result<()> {
    match call.delete(Action::DeleteTopic, topic_named(call, &input.topic_arn)?).await {
        Err(Failure::Engine(Error::Missing(_))) => Ok(()),
        deleted => Ok(deleted?),
    }
}

pub async fn list(call: &Call<'_>, input: Input) -> Result<Value> {
    call.authorize(Action::ListTopics, None, None)?;
    let after = read_page_token(&input.next_token, is_topic_name)?;
    let (topics, more) = call
        .list_queues(call.owner(), Listing { kind: TOPIC, after: &after, limit: PAGE, ..Default::default() })
        .await?;
    let arns: Vec<_> = topics.iter().map(|topic| json!({ "TopicArn": topic_arn(topic) })).collect();
    Ok(
        json!({ "Topics": arns, "NextToken": topics.last().filter(|_| more).map(|last| page_token(&last.name)) }),
    )
}

pub async fn add_permission(call: &Call<'_>, input: Permission) -> Result<()> {
    permissions::add(call, Action::AddTopicPermission, topic_named(call, &input.topic_arn)?, &input).await
}

pub async fn remove_permission(call: &Call<'_>, input: Permission) -> Result<()> {
    permissions::remove(call, Action::RemoveTopicPermission, topic_named(call, &input.topic_arn)?, &input)
        .await
}

pub async fn tag(call: &Call<'_>, input: Input) -> Result<Value> {
    let input = &input;
    let work = |topic: Arc<Queue>| async move {
        topic.cell().set_tags(&topic, &input.tags_over(topic.tags.clone())?).await?;
        Ok(json!({}))
    };
    input.on_resource(call, Action::TagResource, work).await
}

pub async fn untag(call: &Call<'_>, input: Input) -> Result<Value> {
    let input = &input;
    let work = |topic: Arc<Queue>| async move {
        let mut tags = topic.tags.clone();
        tags.retain(|key, _| !input.tag_keys.contains(key));
        topic.cell().set_tags(&topic, &tags).await?;
        Ok(json!({}))
    };
    input.on_resource(call, Action::UntagResource, work).await
}

pub async fn list_tags(call: &Call<'_>, input: Input) -> Result<Value> {
    let work = |topic: Arc<Queue>| async move {
        Ok(
            json!({ "Tags": Vec::from_iter(topic.tags.iter().map(|(key, value)| json!({ "Key": key, "Value": value }))) }),
        )
    };
    input.on_resource(call, Action::ListTagsForResource, work).await
}
