//! Pooled connections on which every call has a deadline, and every failure says whether the call may
//! have taken effect.

mod connect;
mod link;
pub(crate) mod schema;
mod tls;
mod url;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use deadpool::Runtime;
use deadpool::managed::{Hook, Object, Pool, PoolBuilder, PoolError, QueueMode};
use postgres_types::ToSql;
use prometheus_client::metrics::histogram::Histogram;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::Row;
use tokio_postgres::error::Severity;

pub(crate) use self::connect::Connector;
use self::link::Link;
pub use self::url::DatabaseUrl;
use crate::{Error, Result};

const CALL_DEADLINE: Duration = Duration::from_secs(10);
pub(crate) const POOL_WAIT: Duration = Duration::from_secs(4);
/// Callers beyond this many are refused at once.
const MOST_WAITING: usize = 2048;

pub(crate) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

#[derive(Clone)]
pub(crate) struct Database {
    pool: Pool<Connector>,
    waits: Histogram,
}

impl Database {
    pub fn new(connector: &Connector, connections: usize, waits: Histogram) -> Self {
        Self::build(Pool::builder(connector.clone()), connections, waits)
    }

    /// A server process would return each batch's memory to the system, and fault it in again for the next.
    /// Once it has freed one large block, glibc keeps twice that much at hand (see mallopt(3)).
    pub fn for_batches(connector: &Connector, connections: usize, waits: Histogram) -> Self {
        let free_a_large_block = Hook::async_fn(|link: &mut Link, _| {
            Box::pin(async {
                let freed = link.client.batch_execute("select octet_length(repeat(repeat('x', 4096), 2048))");
                // If this fails, so does the call that follows.
                _ = timeout(POOL_WAIT, freed).await;
                Ok(())
            })
        });
        Self::build(Pool::builder(connector.clone()).post_create(free_a_large_block), connections, waits)
    }

    fn build(builder: PoolBuilder<Connector>, connections: usize, waits: Histogram) -> Self {
        let pool = builder
            .max_size(connections)
            // The connection that was just used has its plans and pages at hand.
            .queue_mode(QueueMode::Lifo)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(POOL_WAIT))
            .build()
            .expect("a runtime is set");
        Self { pool, waits }
    }

    pub async fn session(&self) -> Result<Session> {
        if self.pool.status().waiting > MOST_WAITING {
            return Err(Error::Overloaded);
        }
        let asked = Instant::now();
        let link = self.pool.get().await;
        self.waits.observe(asked.elapsed().as_secs_f64());
        let link = link.map_err(|error| match error {
            PoolError::Timeout(_) => Error::Overloaded,
            PoolError::Backend(error) => error,
            other => Error::Unavailable(other.to_string()),
        })?;
        Ok(Session {
            link: Some(link),
            pool: self.pool.clone(),
            open_calls: AtomicUsize::new(0),
            is_broken: AtomicBool::new(false),
            in_transaction: false,
        })
    }

    /// A durable transaction, rolled back unless it is committed.
    pub async fn transaction(&self) -> Result<Session> {
        let mut session = self.session().await?;
        session.in_transaction = true;
        session.script(concat!("begin; ", include_str!("../../sql/transaction.sql"))).await?;
        Ok(session)
    }

    pub async fn query(&self, sql: &'static str, params: Params<'_>) -> Result<Vec<Row>> {
        self.session().await?.query(sql, params).await
    }

    pub async fn one(&self, sql: &'static str, params: Params<'_>) -> Result<Row> {
        self.session().await?.one(sql, params).await
    }

    /// One statement in a durable transaction of its own.
    pub async fn write(&self, sql: &'static str, params: Params<'_>) -> Result<Vec<Row>> {
        let transaction = self.transaction().await?;
        let rows = transaction.query(sql, params).await?;
        transaction.commit().await?;
        Ok(rows)
    }
}

pub(crate) struct Session {
    link: Option<Object<Connector>>,
    pool: Pool<Connector>,
    /// Dropping a call's future does not stop the call, which then stays open.
    open_calls: AtomicUsize,
    is_broken: AtomicBool,
    in_transaction: bool,
}

impl Session {
    pub async fn query(&self, sql: &'static str, params: Params<'_>) -> Result<Vec<Row>> {
        let mut sent = false;
        let result = self.in_time(self.link().query(sql, params, self.in_transaction, || sent = true)).await;
        self.conclude(result, sent)
    }

    pub async fn optional(&self, sql: &'static str, params: Params<'_>) -> Result<Option<Row>> {
        Ok(self.query(sql, params).await?.pop())
    }

    pub async fn one(&self, sql: &'static str, params: Params<'_>) -> Result<Row> {
        self.optional(sql, params).await?.ok_or_else(|| Error::Aborted("a row is missing".into()))
    }

    /// Whether a call may be sent behind one that is still running.
    pub fn takes_more(&self) -> bool {
        !self.link().is_pooled && !self.is_broken.load(Relaxed) && self.pool.manager().is_fit(self.link())
    }

    pub async fn commit(mut self) -> Result<()> {
        self.in_transaction = false;
        self.script("commit").await
    }

    async fn script(&self, sql: &str) -> Result<()> {
        let result = self.in_time(self.link().client.batch_execute(sql)).await;
        self.conclude(result, true)
    }

    /// `None` if the deadline or a failover comes first.
    async fn in_time<T>(&self, call: impl Future<Output = T>) -> Option<T> {
        self.open_calls.fetch_add(1, Relaxed);
        tokio::select! {
            biased;
            result = call => Some(result),
            () = sleep(CALL_DEADLINE) => None,
            () = self.pool.manager().superseded(self.link()) => None,
        }
    }

    fn link(&self) -> &Link {
        self.link.as_ref().expect("taken only in drop")
    }

    fn conclude<T>(&self, result: Option<Result<T, tokio_postgres::Error>>, sent: bool) -> Result<T> {
        let result = match result {
            Some(result) => result.map_err(|error| classify(&error)),
            None => Err(Error::OutcomeUnknown("timed out".into())),
        };
        self.open_calls.fetch_sub(1, Relaxed);
        if matches!(result, Err(Error::Unavailable(_) | Error::OutcomeUnknown(_))) {
            self.is_broken.store(true, Relaxed);
            // The idle connections lead to the same dead, frozen or demoted server.
            self.pool.retain(|_, _| false);
        }
        match result {
            Err(Error::OutcomeUnknown(cause)) if !sent || self.in_transaction => {
                Err(Error::Unavailable(cause))
            }
            result => result,
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let Some(link) = self.link.take() else { return };
        let is_busy = *self.open_calls.get_mut() > 0;
        if *self.is_broken.get_mut() || (is_busy && link.is_pooled) {
            drop(Object::take(link));
        } else if is_busy || self.in_transaction {
            // Calls run in order, so this one also waits for any that was abandoned.
            let last_call = if self.in_transaction { "rollback" } else { "" };
            tokio::spawn(async move {
                if !matches!(timeout(CALL_DEADLINE, link.client.batch_execute(last_call)).await, Ok(Ok(()))) {
                    drop(Object::take(link));
                }
            });
        }
    }
}

fn classify(error: &tokio_postgres::Error) -> Error {
    let text = describe(error);
    let refusal = error.as_db_error().filter(|server| server.parsed_severity() == Some(Severity::Error));
    match refusal.and_then(|server| server.code().code().get(..2)) {
        // A connection that breaks or is shut down may have committed first; so may a pooler's.
        None | Some("08") => Error::OutcomeUnknown(text),
        // Read-only, as after a failover, or out of disk, memory or connections.
        Some("25" | "53") => Error::Unavailable(text),
        Some(_) => Error::Aborted(text),
    }
}

/// Leaves out the server's detail line, which can quote a row.
pub(crate) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(server), _) => format!("{} ({})", server.message(), server.code().code()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
