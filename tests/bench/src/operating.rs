//! What the console and the CLI cost on a large account, and what being watched costs a load.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use crate::admin::{Admin, median_milliseconds};
use crate::cases::{PLAIN, ROUNDS};
use crate::load::{Load, Spec};
use crate::server::Server;

/// What each of the console's pages asks for when it loads, after its session. `{}` is the deepest queue.
const PAGES: [(&str, &[&str]); 12] = [
    ("List", &[LIST]),
    ("Search", &["/queues?limit=25&sparklines=true&search=x9"]),
    ("Queue", &[QUEUE, CHARTS]),
    ("Browse", &[QUEUE, "/queues/{}/messages"]),
    ("Usage", &["/standing", "/_/api/usage?account=dev"]),
    ("Dead letters", &[QUEUE, "/queues/{}/messages", "/queues/{}/redrives"]),
    ("Topics", &["/topics?limit=25&sparklines=true"]),
    ("Streams", &["/streams?limit=25&sparklines=true"]),
    ("Keys", &["/keys", "/trusts"]),
    ("Accounts", &["/_/api/accounts", "/_/api/accounts/dev"]),
    ("Health", &["/_/api/health"]),
    ("Audit", &["/_/api/audit?limit=50"]),
];
const LIST: &str = "/queues?limit=25&sparklines=true";
const QUEUE: &str = "/queues/{}";
const CHARTS: &str = "/queues/{}/history";

/// Filling the queues leaves each to be sampled and surveyed, and autovacuum with work for its next minute.
async fn settle(server: &Server) -> Result<()> {
    let database = server.database().await?;
    let busy =
        "select count(*) from store where discarded_at is null and (sample_due_at is not null or added > 0)";
    for _ in 0..120 {
        tokio::time::sleep(Duration::from_millis(500)).await;
        if database.query_one_scalar::<i64, _>(busy, &[]).await? == 0 {
            break;
        }
    }
    Ok(database.batch_execute("vacuum analyze").await?)
}

pub async fn pages(server: &Server, scale: f64) -> Result<String> {
    let (mut admin, mut columns) = (Admin::open(server).await?, Vec::new());
    for (queues, backlog) in [(0.0, 0.0), (1.0, 0.0), (1e4 * scale, 1e6 * scale)] {
        let spec = Spec { queues: queues as usize, backlog: backlog as usize, connections: 10, ..PLAIN };
        let (load, mut times) = (Load::prepare(server, spec).await?, Vec::new());
        settle(server).await?;
        for (_, paths) in PAGES {
            let (queue, mut time) = (load.queues.first().map_or("", |name| name), None);
            let is_possible = !queue.is_empty() || !paths.contains(&QUEUE);
            for path in ["/_/api/session"].iter().chain(paths).filter(|_| is_possible) {
                *time.get_or_insert(0.0) +=
                    admin.median_milliseconds("GET", &path.replace("{}", queue), Value::Null).await?;
            }
            times.push(time);
        }
        let mut runs = [Duration::ZERO; 11];
        for run in &mut runs {
            let started = Instant::now();
            server.command(&["queue", "list"])?;
            *run = started.elapsed();
        }
        times.push(Some(median_milliseconds(&mut runs)));
        columns.push(times);
        load.discard().await?;
    }
    let mut report = String::from(
        "The median with no queue (or one that is empty, for its own pages), and with 10,000 queues and a million messages.",
    );
    for (index, name) in PAGES.map(|(name, _)| name).into_iter().chain(["`queue list`"]).enumerate() {
        let (small, large) =
            columns[0][index].or(columns[1][index]).zip(columns[2][index]).unwrap_or_default();
        report += &format!(" {name}: {small:.2} ms and {large:.2} ms, ratio {:.1}.", large / small);
    }
    Ok(report)
}

pub async fn watched(server: &Server, duration: Duration) -> Result<String> {
    let (mut alone, mut watched) = (Load::prepare(server, PLAIN).await?, Load::prepare(server, PLAIN).await?);
    let (mut admin, queue) = (Admin::open(server).await?, watched.queues[0].clone());
    for _ in 0..2 * ROUNDS {
        let round = duration / ROUNDS;
        alone.run(round, None).await?;
        let watch = async {
            for path in ["/_/metrics", LIST, QUEUE, CHARTS] {
                admin.call("GET", &path.replace("{}", &queue), Value::Null).await?;
            }
            Ok(())
        };
        tokio::try_join!(watched.run(round, None), watch)?;
    }
    let [plain, seen] = [alone.take_measure()?.rate(), watched.take_measure()?.rate()];
    alone.audit().await?;
    watched.audit().await?;
    Ok(format!(
        "{plain:.0} messages/s alone, and {seen:.0} with the metrics, the list and the charts fetched every {:.0?}. Ratio {:.2}.",
        duration / ROUNDS,
        seen / plain
    ))
}
