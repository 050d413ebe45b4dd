//! The matrix. A case is the plain cycle with some changes, and is compared with a reference in the same run.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::load::{Interface, Load, Measure, Route, Spec};
use crate::server::Server;
use crate::xml_queues::Dialect;

/// The two sides take turns, so that a drift in the machine's speed falls on both.
pub const ROUNDS: u32 = 6;
const PGMQ_CONNECTIONS: [usize; 3] = [4, 8, 64];

pub const HEADING: &str = "\
| Case | Messages/s | p50 ms | p99 ms | Gateway µs | PostgreSQL µs | Gateway MB | Reference | Messages/s | p50 ms | p99 ms | Ratio |
|---|--:|--:|--:|--:|--:|--:|---|--:|--:|--:|--:|";

pub const PLAIN: Spec = Spec {
    interface: Interface::Json,
    route: Route::First,
    connections: 64,
    batch: 1,
    body_bytes: 256,
    queues: 1,
    groups: 0,
    encrypted: true,
    with_quotas: false,
    backlog: 0,
    snapshot_held: None,
};

/// Large bodies get fewer connections, so that no more than this is on its way at once.
const BYTES_IN_FLIGHT: usize = 16 << 20;

/// Any other changes may be joined by `+` too.
pub const USUAL: &str = "one ten one-connection 100B 4KiB 64KiB 1MiB 64-queues 10000-queues 1000-connections \
    query mns azure rocketmq mns+64KiB azure+64KiB query+1MiB rocketmq+1MiB 4MiB+rocketmq quotas unencrypted \
    serve tls two-gateways fifo blocked+fifo ten-million snapshot";

pub struct Case {
    name: String,
    spec: Spec,
    reference_name: String,
    /// The fastest counts.
    references: Vec<Spec>,
}

/// Also returns the case to compare it with, if this is the only change.
fn change(spec: Spec, name: &str, scale: f64) -> Option<(Spec, &'static str)> {
    let scaled = |amount: f64| (amount * scale) as usize;
    let sized = |body_bytes| {
        let connections = spec.connections.min(BYTES_IN_FLIGHT / body_bytes);
        (Spec { body_bytes, connections, ..spec }, "pgmq")
    };
    let speaking = |interface| (Spec { interface, ..spec }, "one");
    Some(match name {
        "one" => (spec, "pgmq"),
        "ten" => (Spec { batch: 10, ..spec }, "pgmq"),
        "one-connection" => (Spec { connections: 1, ..spec }, "pgmq"),
        "1000-connections" => (Spec { connections: 1000, ..spec }, "one"),
        "100B" => sized(100),
        "4KiB" => sized(4 << 10),
        "64KiB" => sized(64 << 10),
        "1MiB" => sized(1 << 20),
        "4MiB" => sized(4 << 20),
        "64-queues" => (Spec { queues: 64, ..spec }, "one"),
        "10000-queues" => (Spec { queues: scaled(1e4), ..spec }, "one"),
        "query" => speaking(Interface::Query),
        "mns" => speaking(Interface::Xml(Dialect::Mns)),
        "azure" => speaking(Interface::Xml(Dialect::Azure)),
        "rocketmq" => speaking(Interface::Xml(Dialect::Rocketmq)),
        "quotas" => (Spec { with_quotas: true, ..spec }, "one"),
        "unencrypted" => (Spec { encrypted: false, ..spec }, "one"),
        "serve" => (Spec { route: Route::Second, ..spec }, "one"),
        "tls" => (Spec { route: Route::SecondByTls, ..spec }, "serve"),
        "two-gateways" => (Spec { route: Route::Both, ..spec }, "one"),
        "fifo" => (Spec { groups: 1000, ..spec }, "one"),
        "million" | "blocked" => (Spec { backlog: scaled(1e6), ..spec }, "one"),
        "ten-million" => (Spec { backlog: scaled(1e7), ..spec }, "one"),
        "snapshot" => (Spec { snapshot_held: Some(Duration::from_secs(600).mul_f64(scale)), ..spec }, "one"),
        _ => return None,
    })
}

impl Case {
    /// Several changes are compared with the same without the first.
    pub fn named(name: &str, scale: f64) -> Option<Self> {
        let changed =
            |names: &str| names.split('+').try_fold((PLAIN, ""), |(spec, _), name| change(spec, name, scale));
        let (spec, reference_name) = changed(name)?;
        let reference_name = name.split_once('+').map_or(reference_name, |(_, rest)| rest);
        let mut references: Vec<_> = match reference_name {
            "pgmq" => PGMQ_CONNECTIONS
                .map(|most| Spec {
                    interface: Interface::Pgmq,
                    connections: most.min(spec.connections),
                    ..spec
                })
                .into(),
            other => vec![changed(other)?.0],
        };
        references.dedup_by_key(|spec| spec.connections);
        Some(Self { name: name.into(), spec, reference_name: reference_name.into(), references })
    }

    /// Returns the case's row of the table.
    pub async fn run(&self, server: &Server, duration: Duration) -> Result<String> {
        let slows_others =
            self.spec.backlog > 0 || self.spec.snapshot_held.is_some() || self.spec.route == Route::Both;
        let mut measures = if slows_others {
            // Long enough to include a pass of autovacuum over the backlog.
            let duration = if self.spec.backlog > 0 { duration * 5 } else { duration };
            // It would slow a reference that ran beside it, so the reference runs before and after.
            let mut reference = measure(server, &self.references, duration / 2).await?;
            let own = measure(server, &[self.spec], duration).await?;
            for (before, after) in
                reference.iter_mut().zip(measure(server, &self.references, duration / 2).await?)
            {
                before.1.messages += after.1.messages;
                before.1.elapsed += after.1.elapsed;
                before.1.latencies.add(after.1.latencies)?;
            }
            [reference, own].concat()
        } else {
            measure(server, &[&self.references[..], &[self.spec]].concat(), duration).await?
        };
        let (_, own) = measures.pop().context("nothing was measured")?;
        let (spec, best) =
            measures.into_iter().max_by(|a, b| a.1.rate().total_cmp(&b.1.rate())).context("no reference")?;

        let figures = |m: &Measure| {
            format!("{:.0} | {:.1} | {:.1}", m.rate(), m.milliseconds_at(0.5), m.milliseconds_at(0.99))
        };
        let [gateway, postgres] = own.cpu.map(|cpu| cpu.as_secs_f64() * 1e6 / own.messages as f64);
        let reference = match spec.interface {
            Interface::Pgmq => format!("{} ({})", self.reference_name, spec.connections),
            _ => self.reference_name.clone(),
        };
        let (name, ratio) = (&self.name, own.rate() / best.rate());
        Ok(format!(
            "| {name} | {} | {gateway:.0} | {postgres:.0} | {} | {reference} | {} | {ratio:.2} |",
            figures(&own),
            own.peak_megabytes,
            figures(&best)
        ))
    }
}

async fn measure(server: &Server, specs: &[Spec], duration: Duration) -> Result<Vec<(Spec, Measure)>> {
    let database = server.database().await?;
    for statement in ["vacuum", "checkpoint"] {
        database.batch_execute(statement).await?;
    }
    let mut loads = Vec::new();
    for spec in specs {
        let mut load = Load::prepare(server, *spec).await?;
        load.run(duration / 12, None).await?;
        load.take_measure()?;
        loads.push(load);
    }
    let held = specs.iter().find_map(|spec| spec.snapshot_held);
    if held.is_some() {
        database.batch_execute("begin isolation level repeatable read; select pg_current_xact_id()").await?;
    }
    for _ in 0..ROUNDS {
        for load in &mut loads {
            load.run(held.unwrap_or(duration) / ROUNDS, None).await?;
        }
    }
    drop(database);
    let mut measures = Vec::new();
    for mut load in loads {
        measures.push((load.spec, load.take_measure()?));
        load.audit().await?;
    }
    Ok(measures)
}
