//! The latest failed deliveries of each topic, for people to look at. Losing some loses no message.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;
use parking_lot::Mutex;
use postgres_types::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Cell, Queue, Result};

const KEPT_PER_TOPIC: usize = 100;

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Retrying,
    DeadLettered,
    Dropped,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct DeliveryFailure {
    pub at: Timestamp,
    #[schema(value_type = String)]
    pub subscription_id: Uuid,
    #[schema(value_type = String)]
    pub message_id: Uuid,
    /// From 1.
    pub attempt: u32,
    pub reason: String,
    pub fate: Fate,
}

#[derive(Default)]
pub(crate) struct UnsavedFailures(Mutex<HashMap<i64, VecDeque<DeliveryFailure>>>);

impl Cell {
    pub fn note_failure(&self, topic: &Queue, failure: DeliveryFailure) {
        let mut all = self.failures.0.lock();
        let latest = all.entry(topic.id).or_default();
        latest.push_back(failure);
        if latest.len() > KEPT_PER_TOPIC {
            latest.pop_front();
        }
    }

    pub(crate) async fn save_failures(&self) -> Result<()> {
        let unsaved = std::mem::take(&mut *self.failures.0.lock());
        // The lock leaves out a topic that is being deleted, which would otherwise fail the rest.
        let save = "with topic as (select id from queue where id = $1 for key share), added as (
                        insert into delivery_failure (topic_id, detail)
                        select id, detail from topic, jsonb_array_elements($2) detail
                    )
                    delete from delivery_failure where topic_id = (select id from topic) and id <= (
                        select id from delivery_failure where topic_id = $1 order by id desc offset $3 limit 1)";
        for (topic_id, failures) in unsaved {
            let older_kept = (KEPT_PER_TOPIC - failures.len()) as i64;
            self.database()?.query(save, &[&topic_id, &Json(failures), &older_kept]).await?;
        }
        Ok(())
    }

    /// Newest first.
    pub async fn delivery_failures(&self, topic: &Queue) -> Result<Vec<DeliveryFailure>> {
        let latest = "select detail from delivery_failure where topic_id = $1 order by id desc";
        Ok(self
            .database()?
            .query(latest, &[&topic.id])
            .await?
            .iter()
            .map(|row| row.get::<_, Json<_>>(0).0)
            .collect())
    }
}
