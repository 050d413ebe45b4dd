//! Settings of an account as a whole in one region. They belong to protocols, and mean nothing here.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use postgres_types::Json;
use tokio::time::Instant;

use crate::{Cell, Owner, Result};

/// Each key starts with its protocol's name.
pub type Notes = BTreeMap<String, String>;

type Cached = tokio::sync::Mutex<Option<(Instant, Result<Arc<Notes>>)>>;

#[derive(Default)]
pub(crate) struct NoteCache(Mutex<HashMap<Owner, Arc<Cached>>>);

impl Cell {
    /// As they were at most `max_age` ago. Callers that ask together share one query.
    pub async fn account_notes(&self, owner: Owner, max_age: Duration) -> Result<Arc<Notes>> {
        let asked = Instant::now();
        let cached = self.notes.0.lock().entry(owner).or_default().clone();
        let mut cached = cached.lock().await;
        if let Some((_, notes)) = cached.as_ref().filter(|(read_at, _)| *read_at + max_age >= asked) {
            return notes.clone();
        }
        let read_at = Instant::now();
        let statement = "select key, value from account_note where account_id = $1 and account_epoch = $2";
        let rows = self.database()?.query(statement, &[&owner.account, &owner.epoch]).await;
        let notes = rows.map(|rows| Arc::new(rows.iter().map(|row| (row.get(0), row.get(1))).collect()));
        cached.insert((read_at, notes)).1.clone()
    }

    /// Leaves the other keys as they are.
    pub async fn set_account_notes(&self, owner: Owner, notes: &Notes) -> Result<()> {
        let upsert =
            "insert into account_note select $1, $2, key, value from jsonb_each_text($3) order by key
                      on conflict (account_id, account_epoch, key) do update set value = excluded.value";
        self.database()?.write(upsert, &[&owner.account, &owner.epoch, &Json(notes)]).await?;
        self.notes.0.lock().remove(&owner);
        Ok(())
    }
}
