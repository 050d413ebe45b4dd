use postern_engine::Tags;
use serde::Deserialize;
use serde_json::{Value, json};

use super::address;
use super::queues::OnQueue;
use crate::aws::attribute::check_tags;
use crate::aws::error::Result;
use crate::aws::parameter::missing;
use crate::call::Call;
use crate::identity::Action;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Tagging {
    queue_url: Option<String>,
    tags: Option<Tags>,
    tag_keys: Option<Vec<String>>,
}

pub async fn tag_queue(call: &Call<'_>, input: Tagging) -> Result<()> {
    let input = &input;
    call.on_queue(Action::TagQueue, address::from_url(call, &input.queue_url)?, |queue| async move {
        let mut tags = queue.tags.clone();
        tags.extend(input.tags.clone().filter(|tags| !tags.is_empty()).ok_or_else(|| missing("Tags"))?);
        check_tags(&tags)?;
        Ok(queue.cell().set_tags(&queue, &tags).await?)
    })
    .await
}

pub async fn untag_queue(call: &Call<'_>, input: Tagging) -> Result<()> {
    let input = &input;
    call.on_queue(Action::UntagQueue, address::from_url(call, &input.queue_url)?, |queue| async move {
        let keys =
            input.tag_keys.as_ref().filter(|keys| !keys.is_empty()).ok_or_else(|| missing("TagKeys"))?;
        let mut tags = queue.tags.clone();
        tags.retain(|key, _| !keys.contains(key));
        Ok(queue.cell().set_tags(&queue, &tags).await?)
    })
    .await
}

pub async fn list_queue_tags(call: &Call<'_>, input: OnQueue) -> Result<Value> {
    call.on_queue(Action::ListQueueTags, address::from_url(call, &input.queue_url)?, |queue| async move {
        Ok(if queue.tags.is_empty() { json!({}) } else { json!({ "Tags": queue.tags }) })
    })
    .await
}
