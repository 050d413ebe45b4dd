//! What a cell tells those who watch it.

use serde::Serialize;
use utoipa::ToSchema;

use crate::database::schema::sql;
use crate::{AccountId, Cell, Counts, Kind, Owner, Result, Time};

#[derive(Serialize, ToSchema)]
pub struct DatabaseHealth {
    /// Of the oldest snapshot or transaction on the server. Other roles' are timed only if Postern's has
    /// `pg_read_all_stats`.
    pub oldest_snapshot_seconds: f64,
    /// The same in transactions, for every role, standby and replication slot.
    pub oldest_snapshot_transactions: i32,
    /// The size of Postern's tables.
    pub bytes: i64,
}

/// A queue, outbox or group as it was last sampled.
pub struct Gauge {
    pub account: AccountId,
    pub kind: Kind,
    pub name: String,
    pub counts: Counts,
}

/// What an account has in a cell, and what its gateways were lately asked for.
#[derive(Serialize, ToSchema)]
pub struct Holdings {
    pub queues: i64,
    pub topics: i64,
    pub streams: i64,
    pub stored_bytes: i64,
    /// As in [`crate::Demand`], summed.
    #[serde(skip)]
    pub demand: Vec<f64>,
}

impl Cell {
    pub async fn database_health(&self) -> Result<DatabaseHealth> {
        let statement = "select coalesce(max(date_part('epoch', now() - xact_start)), 0),
                                greatest(max(age(backend_xmin)), max(age(backend_xid)), (select max(age(xmin)) from pg_replication_slots), 0),
                                (select sum(pg_total_relation_size(oid))::bigint from pg_class
                                 where relkind = 'r' and relnamespace = current_schema()::regnamespace)
                         from pg_stat_activity
                         where coalesce(backend_xmin, backend_xid) is not null and pid <> pg_backend_pid()
                           and backend_type is distinct from 'autovacuum worker'";
        let row = self.database()?.one(statement, &[]).await?;
        Ok(DatabaseHealth {
            oldest_snapshot_seconds: row.get(0),
            oldest_snapshot_transactions: row.get(1),
            bytes: row.get(2),
        })
    }

    /// At most `most`, for one account or all: half by depth, and half by age.
    pub async fn gauges(&self, account: Option<AccountId>, most: i64) -> Result<Vec<Gauge>> {
        let statement = "with live as (
                             select queue_id, sampled from store
                             where account_id between $1 and $2 and discarded_at is null and sampled is not null
                         ), chosen as (
                             (select * from live order by sampled[1] desc, queue_id limit $3)
                             union (select * from live order by sampled[4], queue_id limit $3)
                         )
                         select account_id, kind, name, sampled from chosen join queue on id = queue_id where kind <> all ($4)";
        let (first, last) = account.map_or((0, i64::MAX), |account| (account.0, account.0));
        let rows = self
            .database()?
            .query(statement, &[&first, &last, &(most / 2), &&[Kind::TOPIC, Kind::STREAM][..]])
            .await?;
        let gauge = |row: &tokio_postgres::Row| {
            let sampled: Vec<Option<i64>> = row.get(3);
            let [ready, in_flight, delayed] = [0, 1, 2].map(|index| sampled[index].unwrap_or(0) as u64);
            let oldest_age_seconds = sampled[3].map_or(0, |at| self.clock.now().since(Time(at)).as_secs());
            let counts = Counts { ready, in_flight, delayed, oldest_age_seconds };
            Gauge { account: row.get(0), kind: row.get(1), name: row.get(2), counts }
        };
        Ok(rows.iter().map(gauge).collect())
    }

    pub async fn holdings(&self, owner: Owner) -> Result<Holdings> {
        // Each reads a row for every queue, so they run side by side.
        let counts =
            "select (select count(*) from queue where account_id = $1 and account_epoch = $2 and kind = k)
                      from unnest($3::smallint[]) k";
        let sums = sql!(
            "select (select greatest(sum(bytes), 0)::bigint from stored_bytes where account_id = $1),
                    array(select sum(amount) from demand, unnest(amounts) with ordinality a (amount, n)
                          where account_id = $1 and reported_at > routines.clock() - routines.seconds(2) group by n order by n)"
        );
        let (database, kinds) = (self.database()?, vec![Kind::QUEUE, Kind::TOPIC, Kind::STREAM]);
        let params: crate::database::Params = &[&owner.account, &owner.epoch, &kinds];
        let (counts, sums) =
            tokio::try_join!(database.query(counts, params), database.one(sums, &params[..1]))?;
        let [queues, topics, streams] = [0, 1, 2].map(|kind| counts[kind].get(0));
        Ok(Holdings { queues, topics, streams, stored_bytes: sums.get(0), demand: sums.get(1) })
    }
}
