//! Announcements: that messages are or will be visible, or that a queue has changed.
//!
//! This gateway hears them at once. Others hear by `NOTIFY`, merged, and sent outside the data
//! transaction because `NOTIFY` serialises commits. A lost one only delays a waiter until the next probe.
//! Every listener also says now and then that it is there, and a gateway that is alone sends nothing else.

use std::collections::{HashMap, HashSet};
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use postgres_types::Type;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::AsyncMessage;
use uuid::Uuid;

use super::{Band, Queue, QueueState};
use crate::commit::Operation;
use crate::database::describe;
use crate::{Cell, Error, Result, Time};

const PUBLISH_GAP: Duration = Duration::from_millis(10);
/// Keeps a payload below PostgreSQL's 8000 bytes.
const ITEMS_PER_PAYLOAD: usize = 100;
const PING_EVERY: Duration = Duration::from_secs(2);
const PING_DEADLINE: Duration = Duration::from_secs(5);
const ALONE_AFTER: Duration = Duration::from_secs(5);
const NOTIFY: &str = "select pg_notify('postern', payload) from unnest($1::text[]) payload";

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
    /// Set only while this gateway hears its own pings, and has long heard no other's.
    alone: AtomicBool,
}

impl Cell {
    pub(crate) fn announce(&self, store_id: i64, band: Band, at: Time, ready: u32) {
        if let Some(state) = self.catalog.state(store_id) {
            self.hear(&state, band, at, ready);
        }
        if self.outbox.alone.load(Relaxed) {
            return;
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
        let payloads: Vec<_> =
            items.chunks(ITEMS_PER_PAYLOAD).map(|items| self.notification(items)).collect();
        if !payloads.is_empty() {
            self.database()?.query(NOTIFY, &[&payloads]).await?;
        }
        Ok(())
    }

    fn notification(&self, items: &[Item]) -> String {
        serde_json::to_string(&(self.gateway_id, items)).expect("the items are plain data")
    }

    fn receive_payload(&self, payload: &str, other_heard_at: &mut Instant) {
        let (sender, items): (Uuid, Vec<Item>) = serde_json::from_str(payload).unwrap_or_default();
        if sender == self.gateway_id {
            return self.outbox.alone.store(other_heard_at.elapsed() > ALONE_AFTER, Relaxed);
        }
        *other_heard_at = Instant::now();
        self.outbox.alone.store(false, Relaxed);
        for item in items {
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
        cell.outbox.alone.store(false, Relaxed);
        sleep(Duration::from_millis(500)).await;
    }
}

async fn listen_until_broken(cell: &Cell) -> Result<()> {
    let broken = |error: tokio_postgres::Error| Error::Unavailable(describe(&error));
    let (client, mut connection) = cell.connector.connect().await?;
    let receive = async {
        let mut other_heard_at = Instant::now();
        while let Some(message) = poll_fn(|context| connection.poll_message(context)).await {
            if let AsyncMessage::Notification(notification) = message.map_err(broken)? {
                cell.receive_payload(notification.payload(), &mut other_heard_at);
            }
        }
        Ok(())
    };
    let keep_alive = async {
        client.batch_execute("listen postern").await.map_err(broken)?;
        // It fails on a server that has become a standby, as it should.
        let ping = || async {
            let payloads = vec![cell.notification(&[])];
            let sent =
                timeout(PING_DEADLINE, client.query_typed(NOTIFY, &[(&payloads, Type::TEXT_ARRAY)])).await;
            sent.map_err(|_| Error::Unavailable("timed out".into()))?.map_err(broken)
        };
        ping().await?;
        // Anything may have been announced while nobody was listening.
        for state in cell.catalog.states() {
            state.lock().due = Time(0);
            state.due_changed.notify_one();
        }
        loop {
            sleep(PING_EVERY).await;
            ping().await?;
        }
    };
    tokio::select! { result = receive => result, result = keep_alive => result }
}
