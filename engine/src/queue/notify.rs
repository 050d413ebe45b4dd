//! Announcements: that messages are or will be visible, or that a queue has changed.
//!
//! This gateway hears them at once. Others hear by `NOTIFY`, merged, and sent outside the data
//! transaction because `NOTIFY` serialises commits. A lost one only delays a waiter until the next probe.

use std::collections::{HashMap, HashSet};
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_postgres::AsyncMessage;
use uuid::Uuid;

use super::{Band, Queue, QueueState};
use crate::commit::Operation;
use crate::database::describe;
use crate::{Cell, Error, Result, Time};

const PUBLISH_GAP: Duration = Duration::from_millis(10);
/// Keeps a payload below PostgreSQL's 8000 bytes.
const ITEMS_PER_PAYLOAD: usize = 100;
const PING_EVERY: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
enum Item {
    /// The store, the band, the time, and how many messages are ready then; none if it is still to come.
    Visible(i64, Band, Time, u32),
    Changed(i64),
}

#[derive(Default)]
struct Unsent {
    /// Ready and future times are merged apart, so that neither hides the other.
    visible: HashMap<(i64, Band, bool), (Time, u32)>,
    changed: HashSet<i64>,
}

#[derive(Default)]
pub(crate) struct Outbox {
    unsent: Mutex<Unsent>,
    filled: Notify,
}

impl Cell {
    pub(crate) fn announce(&self, store_id: i64, band: Band, at: Time, ready: u32) {
        if let Some(state) = self.catalog.state(store_id) {
            self.hear(&state, band, at, ready);
        }
        let mut unsent = self.outbox.unsent.lock();
        let merged = unsent.visible.entry((store_id, band, ready > 0)).or_insert((at, 0));
        *merged = (merged.0.min(at), merged.1.saturating_add(ready));
        self.outbox.filled.notify_one();
    }

    pub(super) fn announce_change(&self, queue: &Queue) {
        self.forget(queue);
        self.outbox.unsent.lock().changed.insert(queue.store_id);
        self.outbox.filled.notify_one();
    }

    pub(super) fn hear(&self, state: &QueueState, band: Band, at: Time, ready: u32) {
        self.backlog.resubmit(state.hear(band, at, ready).into_iter().map(Operation::Claim));
    }

    /// Sends enough waiting claims to the database to take this many messages.
    pub(crate) fn wake(&self, state: &QueueState, messages: usize) {
        self.backlog.resubmit(state.unpark(messages).into_iter().map(Operation::Claim));
    }

    pub(crate) async fn flush_outbox(&self) -> Result<()> {
        let Unsent { visible, changed } = std::mem::take(&mut *self.outbox.unsent.lock());
        let visible =
            visible.into_iter().map(|((store, band, _), (at, ready))| Item::Visible(store, band, at, ready));
        let items: Vec<_> = changed.into_iter().map(Item::Changed).chain(visible).collect();
        let encode =
            |items| serde_json::to_string(&(self.gateway_id, items)).expect("the items are plain data");
        let payloads: Vec<_> = items.chunks(ITEMS_PER_PAYLOAD).map(encode).collect();
        if !payloads.is_empty() {
            let statement = "select pg_notify('postern', payload) from unnest($1::text[]) payload";
            self.database()?.query(statement, &[&payloads]).await?;
        }
        Ok(())
    }

    fn receive_payload(&self, payload: &str) {
        let Ok((sender, items)) = serde_json::from_str::<(Uuid, Vec<Item>)>(payload) else { return };
        for item in items.into_iter().filter(|_| sender != self.gateway_id) {
            match item {
                Item::Visible(store_id, band, at, ready) => {
                    self.catalog.state(store_id).inspect(|state| self.hear(state, band, at, ready));
                }
                Item::Changed(store_id) => {
                    _ = self.catalog.queue_of(store_id).inspect(|queue| self.forget(queue))
                }
            }
        }
    }
}

pub(super) async fn publish(cell: Arc<Cell>) {
    loop {
        cell.outbox.filled.notified().await;
        cell.logged("notify", cell.flush_outbox().await);
        sleep(PUBLISH_GAP).await;
    }
}

pub(super) async fn listen(cell: Arc<Cell>) {
    loop {
        cell.logged("listen", listen_until_broken(&cell).await);
        sleep(Duration::from_millis(500)).await;
    }
}

async fn listen_until_broken(cell: &Cell) -> Result<()> {
    let broken = |error: tokio_postgres::Error| Error::Unavailable(describe(&error));
    let (client, mut connection) = cell.connector.connect().await?;
    let receive = async {
        while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
            if let AsyncMessage::Notification(notification) = message.map_err(broken)? {
                cell.receive_payload(notification.payload());
            }
        }
        Ok(())
    };
    let keep_alive = async {
        client.batch_execute("listen postern").await.map_err(broken)?;
        // Anything may have been announced while nobody was listening.
        for state in cell.catalog.states() {
            state.lock().due = Time(0);
            state.due_changed.notify_one();
        }
        loop {
            sleep(PING_EVERY).await;
            // LISTEN again, since it fails on a server that has become a standby.
            let ping = timeout(PING_EVERY, client.batch_execute("listen postern")).await;
            ping.map_err(|_| Error::Unavailable("timed out".into()))?.map_err(broken)?;
        }
    };
    tokio::select! { result = receive => result, result = keep_alive => result }
}
