//! Creating, listing and deleting what an account holds, and moving messages between its queues.

use std::time::Duration;

use postern_engine::{Creation, CreationRules, Kind, Listing, NewQueue, Owner, Queue, Settings, Tags};
use uuid::Uuid;

use super::Call;
use crate::failure::{Failure, Fault};
use crate::identity::{Action, QueueName};

const MOST_ORIGINS: usize = 100_000;

impl Call<'_> {
    pub async fn create(
        &self,
        action: Action,
        name: &str,
        settings: &Settings,
        tags: &Tags,
        name_blocked_for: Duration,
    ) -> Result<Creation, Failure> {
        let (kind, quotas) = (action.kind(), &self.principal.tenant.account.quotas);
        let target = Some(self.own(kind, name));
        self.authorize(action, target, None)?;
        let most = match kind {
            Kind::TOPIC => quotas.max_topics,
            Kind::STREAM => quotas.max_streams,
            _ => quotas.max_queues,
        };
        let new = NewQueue { kind, name, settings, tags };
        let creation =
            self.home().create_queue(self.owner(), &new, CreationRules { most, name_blocked_for }).await?;
        if let Creation::Existing(queue) = &creation {
            self.authorize(action, target, Some(queue))?;
        }
        Ok(creation)
    }

    pub async fn delete(&self, action: Action, target: QueueName<'_>) -> Result<(), Failure> {
        let deleted = self
            .on_queue(action, target, |queue| async move { Ok(queue.cell().delete_queue(&queue).await?) });
        deleted.await.map_err(|Fault::<!>::Common(failure)| failure)
    }

    /// Without a destination, the caller must be allowed every queue that messages could return to.
    pub async fn start_move_task(
        &self,
        source: &Queue,
        destination: Option<&Queue>,
        rate: Option<u32>,
    ) -> Result<Uuid, Failure> {
        if destination.is_none() {
            let origins =
                Listing { dead_letter_queue: Some(&source.name), limit: MOST_ORIGINS, ..Default::default() };
            for origin in source.cell().list_queues(source.owner, &origins).await? {
                self.authorize(Action::StartMessageMoveTask, Some(QueueName::of(&origin)), Some(&origin))?;
            }
        }
        Ok(source.cell().start_move_task(source, destination, rate).await?)
    }

    /// Whether a listing may show more of a queue than its name.
    pub fn may_describe(&self, queue: &Queue) -> bool {
        let action =
            if queue.kind == Kind::TOPIC { Action::GetTopicAttributes } else { Action::GetQueueAttributes };
        self.authorize(action, Some(QueueName::of(queue)), Some(queue)).is_ok()
    }

    /// A page of the queues that the credential may see, and whether there are more.
    pub async fn list_queues(
        &self,
        owner: Owner,
        listing: Listing<'_>,
    ) -> Result<(Vec<Queue>, bool), Failure> {
        let visible =
            Listing { within: &self.principal.scope().prefixes, limit: listing.limit + 1, ..listing };
        let tenant = self.tenant_of(owner.account).ok_or(Failure::Suspended)?;
        let mut queues = self.region.site_of(&tenant)?.cell.list_queues(owner, &visible).await?;
        let more = queues.len() > listing.limit;
        queues.truncate(listing.limit);
        Ok((queues, more))
    }
}
