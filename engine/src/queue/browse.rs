//! Looking through a queue. It changes nothing, and gives no receipts.

use std::sync::Arc;

use base64::prelude::*;
use postgres_types::{FromSql, ToSql};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::probe::ProbeRow;
use super::{Message, Queue, Scan};
use crate::commit::Leased;
use crate::database::schema::sql;
use crate::{Cell, Error, Result, Time};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MessageState {
    Ready,
    Delayed,
    InFlight,
}

impl MessageState {
    pub fn of(message: &Message, now: Time) -> Self {
        match message.receive_count {
            _ if message.visible_at <= now => Self::Ready,
            0 => Self::Delayed,
            _ => Self::InFlight,
        }
    }
}

#[derive(Debug, FromSql, ToSql, Serialize, Deserialize)]
#[postgres(name = "bookmark")]
struct Bookmark {
    part: i64,
    place: i64,
    id: Uuid,
}

pub struct Page {
    pub now: Time,
    pub messages: Vec<Message>,
    /// A page can be short, or even empty, and not be the last.
    pub next: Option<String>,
}

impl Cell {
    /// The first ready messages, by priority and then oldest first.
    pub async fn peek(&self, queue: &Arc<Queue>, most: u32) -> Result<Vec<Message>> {
        self.prober.refresh(queue).await?;
        let scan = Scan::begin(queue, 0);
        let probe = ProbeRow::new(queue, &scan.bands, self.clock.now());
        let statement = sql!("select routines.inspect_peek($1, $2, $3)");
        let row = self.database()?.one(statement, &[&probe, &scan.cursors, &(most as i32)]).await?;
        let Some(found) = row.get::<_, Option<Vec<Leased>>>(0) else {
            self.forget(queue);
            return Err(Error::Stale);
        };
        crate::heavy::bear(super::receive::stored_bytes(&found)).await;
        self.decode_without_receipts(queue, found)
    }

    /// With no state, an ordered queue is read group by group, each in its order.
    pub async fn browse(
        &self,
        queue: &Queue,
        state: Option<MessageState>,
        after: Option<&str>,
        most: u32,
    ) -> Result<Page> {
        let read = |text| postcard::from_bytes(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok();
        let after = after.map_or(Some(Bookmark { part: i64::MIN, place: 0, id: Uuid::nil() }), read);
        let after =
            after.ok_or_else(|| Error::Invalid("after must be the next of an earlier page".into()))?;
        let (probe, by_group) =
            (ProbeRow::new(queue, &queue.bands, self.clock.now()), queue.is_ordered() && state.is_none());
        let statement = sql!("select * from routines.browse_page($1, $2::jsonb #>> '{}', $3, $4, $5)");
        let params: crate::database::Params =
            &[&probe, &postgres_types::Json(state), &by_group, &after, &(most as i32)];
        let row = self.database()?.one(statement, params).await?;
        let write =
            |mark: Bookmark| BASE64_URL_SAFE_NO_PAD.encode(postcard::to_vec(&mark).expect("plain data"));
        Ok(Page {
            now: row.get("now"),
            messages: self
                .decode_without_receipts(queue, row.get::<_, Option<_>>("messages").unwrap_or_default())?,
            next: row.get::<_, Option<_>>("next").map(write),
        })
    }

    /// A message that has been received or moved, such as a dead letter.
    pub(crate) async fn find_message(&self, queue: &Queue, id: Uuid) -> Result<Leased> {
        let rows = self
            .database()?
            .query(sql!("select m from routines.browse_one($1, $2) m"), &[&queue.store_id, &id])
            .await?;
        rows.first()
            .map(|row| row.get(0))
            .ok_or_else(|| Error::NotFound("there is no such dead letter".into()))
    }

    pub(crate) fn decode_without_receipts(
        &self,
        queue: &Queue,
        mut found: Vec<Leased>,
    ) -> Result<Vec<Message>> {
        let mut messages = self.decode(queue, &mut found)?;
        messages.iter_mut().for_each(|message| message.receipt.clear());
        Ok(messages)
    }
}
