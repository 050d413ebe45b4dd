//! Announcements: that messages are or will be visible, or that a queue has changed.
//!
//! This gateway hears them at once. Others hear by `NOTIFY`, merged, and sent outside the data
//! transaction because `NOTIFY` serialises commits. A lost one only delays a waiter until the next probe.
//! Every listener also says now and then that it is there, and a gateway that is alone sends nothing else.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use super::probe::POLL_EVERY;
use super::{Band, Queue, QueueState};
use crate::commit::Operation;
use crate::database::describe;
use crate::{Cell, Error, Result, Time};

/// After each notification there is a rest of this much for each message that it told of, up to `LONGEST_GAP`.
const GAP_PER_MESSAGE: Duration = Duration::from_millis(1);
const LONGEST_GAP: Duration = Duration::from_millis(10);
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
    /// A stream's store, and how many entries its log has gained.
    Appended(i64, u32),
}

#[derive(Default)]
struct Unsent {
    /// Ready and future times are merged apart, so that neither hides the other.
    visible: HashMap<(i64, Band, bool), (Time, u32)>,
    changed: HashSet<i64>,
    appended: HashMap<i64, u32>,
}

impl Unsent {
    fn messages(&self) -> u32 {
        let visible = self.visible.values().map(|(_, ready)| *ready.max(&1));
        visible.chain(self.appended.values().copied()).fold(self.changed.len() as u32, u32::saturating_add)
    }
}

#[derive(Default)]
pub(crate) struct Outbox {
    unsent: Mutex<Unsent>,
    filled: Notify,
    /// Set only while this gateway hears its own pings, and has long heard no other's.
    alone: AtomicBool,
    pub(super) listening: AtomicBool,
}

impl Cell {
    pub(crate) fn announce(&self, store_id: i64, band: Band, at: Time, ready: u32) {
        if let Some(state) = self.catalog.state(store_id) {
            self.hear(&state, band, at, ready);
        }
        // Waiters' own probes find what is further off in good time.
        if self.outbox.alone.load(Relaxed) || (ready == 0 && at > self.clock.now() + 2 * POLL_EVERY) {
            return;
        }
        let mut unsent = self.outbox.unsent.lock();
        let merged = unsent.visible.entry((store_id, band, ready > 0)).or_insert((at, 0));
        *merged = (merged.0.min(at), merged.1.saturating_add(ready));
        self.outbox.filled.notify_one();
    }

    pub(crate) fn announce_entries(&self, store_id: i64, entries: u32) {
        self.hear_entries(store_id, entries);
        if !self.outbox.alone.load(Relaxed) {
            *self.outbox.unsent.lock().appended.entry(store_id).or_default() += entries;
            self.outbox.filled.notify_one();
        }
    }

    fn hear_entries(&self, store_id: i64, entries: u32) {
        let woken = self.catalog.state(store_id).map(|stream| stream.hear_entries(entries));
        self.backlog.resubmit(woken.unwrap_or_default().into_iter().map(Operation::Claim));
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
        let Unsent { visible, changed, appended } = std::mem::take(&mut *self.outbox.unsent.lock());
        let visible =
            visible.into_iter().map(|((store, band, _), (at, ready))| Item::Visible(store, band, at, ready));
        let appended = appended.into_iter().map(|(store, entries)| Item::Appended(store, entries));
        let items: Vec<_> = changed.into_iter().map(Item::Changed).chain(visible).chain(appended).collect();
        let payloads: Vec<_> =
            items.chunks(ITEMS_PER_PAYLOAD).map(|items| self.notification(items)).collect();
        if !payloads.is_empty() {
            self.database()?.query(NOTIFY, &[&payloads]).await?;
        }
        Ok(())
    }

    /// Waiters look at once, since anything may be announced while nobody listens.
    fn set_listening(&self, listening: bool) {
        if self.outbox.listening.swap(listening, Relaxed) != listening {
            for state in self.catalog.states() {
                state.lock().due = Time(0);
                state.due_changed.notify_one();
            }
        }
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
                Item::Appended(store_id, entries) => self.hear_entries(store_id, entries),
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
        let messages = cell.outbox.unsent.lock().messages();
        cell.logged("notify", cell.flush_outbox().await);
        sleep((GAP_PER_MESSAGE * messages).min(LONGEST_GAP)).await;
    }
}

pub(super) async fn listen(cell: Arc<Cell>) {
    loop {
        let ended = listen_until_broken(&cell).await;
        cell.outbox.alone.store(false, Relaxed);
        cell.set_listening(false);
        if cell.logged("listen", ended).is_some() {
            let advice =
                "a pooler carries no notifications, so long polls look for themselves; set direct_database";
            return tracing::info!(region = cell.region, cell = cell.name, "{advice}");
        }
        sleep(Duration::from_millis(500)).await;
    }
}

/// Returns without an error only if the connection leads to a pooler.
async fn listen_until_broken(cell: &Cell) -> Result<()> {
    let link = cell.direct_connector.connect().await?;
    if link.is_pooled {
        return Ok(());
    }
    let subscribed = timeout(PING_DEADLINE, link.client.batch_execute("listen postern")).await;
    let silent = || Error::Unavailable("notifications have stopped".into());
    subscribed.map_err(|_| silent())?.map_err(|error| Error::Unavailable(describe(&error)))?;
    cell.set_listening(true);
    let receive = async {
        let (mut heard, mut other_heard_at) = (link.heard.lock().await, Instant::now());
        while let Ok(Some(payload)) = timeout(PING_DEADLINE, heard.recv()).await {
            cell.receive_payload(&payload, &mut other_heard_at);
        }
        Err(silent())
    };
    // Through the pool, so that a listener on a former primary hears none.
    let ping = async {
        loop {
            cell.database()?.query(NOTIFY, &[&vec![cell.notification(&[])]]).await?;
            sleep(PING_EVERY).await;
        }
    };
    tokio::select! { result = receive => result, result = ping => result }
}
