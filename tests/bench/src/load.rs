//! A load: connections that each send, receive and delete in turn, and the audit of what they saw.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use serde_json::json;
use tokio::task::JoinSet;
use uuid::Uuid;

use crate::admin::Admin;
use crate::http::between;
use crate::pgmq::Pgmq;
use crate::second::Second;
use crate::server::{Access, Server};
use crate::sqs::Sqs;
use crate::xml_queues::{Dialect, XmlQueues};

pub const VISIBILITY_SECONDS: i32 = 30;
const BLOCKED_GROUP: &str = "blocked";

/// Bodies are cut from this at random, so they do not compress and cost the client nothing.
static RANDOM_TEXT: LazyLock<String> = LazyLock::new(|| {
    rand::RngExt::sample_iter(rand::rng(), rand::distr::Alphanumeric).take(8 << 20).map(char::from).collect()
});

pub fn random_text(size: usize) -> &'static str {
    &RANDOM_TEXT[rand::random_range(..RANDOM_TEXT.len() - size)..][..size]
}

#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    Pgmq,
    Json,
    Query,
    Xml(Dialect),
}

/// Which gateway the connections go to.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    First,
    Second,
    SecondByTls,
    Both,
}

#[derive(Clone, Copy)]
pub struct Spec {
    pub interface: Interface,
    pub route: Route,
    pub connections: usize,
    pub batch: usize,
    pub body_bytes: usize,
    pub queues: usize,
    /// More than none makes the queues FIFO.
    pub groups: usize,
    pub encrypted: bool,
    /// An account with every quota set, and a limited key.
    pub with_quotas: bool,
    /// Messages that are waiting beforehand, half of them in the first queue; in a FIFO queue, all in one blocked group.
    pub backlog: usize,
    pub snapshot_held: Option<Duration>,
}

pub struct Delivery {
    pub id: Uuid,
    pub receipt: String,
}

impl Delivery {
    /// The marks are those that open an id and a receipt, and the one that closes either.
    pub fn all_in(reply: &str, (id, receipt, end): (&str, &str, char)) -> Result<Vec<Self>> {
        let pairs = between(reply, id, end).zip(between(reply, receipt, end));
        pairs.map(|(id, receipt)| Ok(Self { id: id.parse()?, receipt: receipt.into() })).collect()
    }
}

enum Client {
    Pgmq(Pgmq),
    Sqs(Box<Sqs>),
    Xml(Box<XmlQueues>),
}

impl Client {
    async fn send(&mut self, queue: &str, bodies: &[&str], group: Option<&str>) -> Result<Vec<Uuid>> {
        match self {
            Self::Pgmq(client) => client.send(queue, bodies).await,
            Self::Sqs(client) => client.send(queue, bodies, group).await,
            Self::Xml(client) => client.send(queue, bodies[0]).await,
        }
    }

    async fn receive(&mut self, queue: &str, most: usize) -> Result<Vec<Delivery>> {
        match self {
            Self::Pgmq(client) => client.receive(queue, most).await,
            Self::Sqs(client) => client.receive(queue, most).await,
            Self::Xml(client) => client.receive(queue).await,
        }
    }

    async fn delete(&mut self, queue: &str, deliveries: &[Delivery]) -> Result<()> {
        match self {
            Self::Pgmq(client) => client.delete(queue, deliveries).await,
            Self::Sqs(client) => client.delete(queue, deliveries).await,
            Self::Xml(client) => client.delete(queue, &deliveries[0]).await,
        }
    }
}

pub struct Worker {
    client: Client,
    spec: Spec,
    queues: Arc<[String]>,
    sent: Vec<Uuid>,
    deleted: Vec<Uuid>,
    latencies: Histogram<u64>,
}

impl Worker {
    async fn send(&mut self, queue: usize, count: usize, group: Option<&str>) -> Result<()> {
        let bodies: Vec<_> = (0..count).map(|_| random_text(self.spec.body_bytes)).collect();
        let ids = self.client.send(&self.queues[queue], &bodies, group).await?;
        self.sent.extend(ids);
        Ok(())
    }

    /// Returns how many messages it received and deleted.
    async fn consume(&mut self, queue: usize, most: usize) -> Result<usize> {
        let deliveries = self.client.receive(&self.queues[queue], most).await?;
        if !deliveries.is_empty() {
            self.client.delete(&self.queues[queue], &deliveries).await?;
        }
        self.deleted.extend(deliveries.iter().map(|delivery| delivery.id));
        Ok(deliveries.len())
    }

    pub async fn cycle(&mut self) -> Result<()> {
        let (started, queue) = (Instant::now(), rand::random_range(..self.queues.len()));
        let group = (self.spec.groups > 0).then(|| rand::random_range(..self.spec.groups).to_string());
        self.send(queue, self.spec.batch, group.as_deref()).await?;
        self.consume(queue, self.spec.batch).await?;
        Ok(self.latencies.record(started.elapsed().as_micros() as u64)?)
    }
}

#[derive(Clone)]
pub struct Measure {
    pub messages: usize,
    pub elapsed: Duration,
    /// The gateway's and PostgreSQL's.
    pub cpu: [Duration; 2],
    pub peak_megabytes: u64,
    /// Of whole cycles, in microseconds.
    pub latencies: Histogram<u64>,
}

impl Measure {
    fn new() -> Result<Self> {
        Ok(Self {
            messages: 0,
            elapsed: Duration::ZERO,
            cpu: Default::default(),
            peak_megabytes: 0,
            latencies: Histogram::new(3)?,
        })
    }

    pub fn rate(&self) -> f64 {
        self.messages as f64 / self.elapsed.as_secs_f64()
    }

    pub fn milliseconds_at(&self, quantile: f64) -> f64 {
        self.latencies.value_at_quantile(quantile) as f64 / 1000.0
    }
}

pub struct Load<'a> {
    server: &'a Server,
    access: Access,
    second: Option<Arc<Second>>,
    pub spec: Spec,
    pub queues: Arc<[String]>,
    workers: Vec<Worker>,
    /// The head of the blocked group, which is in flight.
    blocker: Vec<Delivery>,
    measure: Measure,
}

impl<'a> Load<'a> {
    pub async fn prepare(server: &'a Server, spec: Spec) -> Result<Self> {
        let quotas = [
            "--requests-per-second",
            "1000000",
            "--messages-per-second",
            "1000000",
            "--bytes-per-second",
            "10GiB",
        ];
        let access = if spec.with_quotas { server.limited_access(&quotas)? } else { server.access() };
        let (prefix, suffix) = (rand::random::<u32>(), if spec.groups > 0 { ".fifo" } else { "" });
        let queues: Arc<[_]> =
            (0..spec.queues).map(|index| format!("bench{prefix}x{index}{suffix}")).collect();
        let mut load = Self {
            server,
            access,
            second: if spec.route == Route::First { None } else { Some(server.second().await?) },
            spec,
            queues,
            workers: Vec::new(),
            blocker: Vec::new(),
            measure: Measure::new()?,
        };
        let mut attributes = json!({ "SqsManagedSseEnabled": spec.encrypted.to_string(), "VisibilityTimeout": VISIBILITY_SECONDS.to_string() });
        if spec.groups > 0 {
            (attributes["FifoQueue"], attributes["VisibilityTimeout"]) = ("true".into(), "3600".into());
        }
        if spec.interface == Interface::Xml(Dialect::Rocketmq) {
            Admin::open(server).await?.create_stream(&load.queues[0], 3600, 1).await?;
        } else {
            let request = |name: &str| json!({ "QueueName": name, "Attributes": attributes });
            load.for_each_queue("select pgmq.create($1)", "CreateQueue", request).await?;
        }

        for index in 0..spec.connections {
            let Access { address, tls, .. } = match (&load.second, spec.route) {
                (Some(second), Route::SecondByTls) => second.secure.clone(),
                (Some(second), route) if route == Route::Second || index % 2 == 1 => second.plain.clone(),
                _ => server.access(),
            };
            let access = &Access { address, tls, ..load.access.clone() };
            let client = match spec.interface {
                Interface::Pgmq => Client::Pgmq(Pgmq::open(server).await?),
                Interface::Xml(dialect) => Client::Xml(Box::new(XmlQueues::open(access, dialect).await?)),
                other => Client::Sqs(Box::new(Sqs::open(access, other == Interface::Query).await?)),
            };
            let queues = load.queues.clone();
            load.workers.push(Worker {
                client,
                spec,
                queues,
                sent: Vec::new(),
                deleted: Vec::new(),
                latencies: Histogram::new(3)?,
            });
        }
        if spec.backlog > 0 {
            load.fill_backlog().await?;
        }
        Ok(load)
    }

    async fn for_each_queue(
        &self,
        statement: &str,
        action: &str,
        request: impl Fn(&str) -> serde_json::Value,
    ) -> Result<()> {
        let (database, mut sqs) = (self.server.database().await?, Sqs::open(&self.access, false).await?);
        for name in self.queues.iter() {
            match self.spec.interface {
                Interface::Pgmq => _ = database.execute(statement, &[name]).await?,
                _ => _ = sqs.call(action, &request(name).to_string()).await?,
            }
        }
        Ok(())
    }

    async fn fill_backlog(&mut self) -> Result<()> {
        let (calls, group) = (
            self.spec.backlog.div_ceil(10 * self.workers.len()),
            (self.spec.groups > 0).then_some(BLOCKED_GROUP),
        );
        self.on_all_workers(|_, mut worker| async move {
            for call in 0..calls {
                let queue = if call % 2 == 0 { 0 } else { rand::random_range(..worker.queues.len()) };
                worker.send(queue, 10, group).await?;
            }
            Ok(worker)
        })
        .await?;
        if group.is_some() {
            self.blocker = self.workers[0].client.receive(&self.queues[0], 1).await?;
        }
        Ok(self.server.database().await?.batch_execute("checkpoint").await?)
    }

    async fn on_all_workers<F: Future<Output = Result<Worker>> + Send + 'static>(
        &mut self,
        work: impl Fn(usize, Worker) -> F,
    ) -> Result<()> {
        let tasks: JoinSet<_> =
            self.workers.drain(..).enumerate().map(|(index, worker)| work(index, worker)).collect();
        self.workers = tasks.join_all().await.into_iter().collect::<Result<_>>()?;
        Ok(())
    }

    /// Adds to the measure. With a `pause`, each connection rests that long between cycles.
    pub async fn run(&mut self, duration: Duration, pause: Option<Duration>) -> Result<()> {
        let deleted = |workers: &[Worker]| workers.iter().map(|worker| worker.deleted.len()).sum::<usize>();
        let (cpu, before, started) = (self.server.cpu_times(), deleted(&self.workers), Instant::now());
        let (server, mut peak) = (self.server, self.measure.peak_megabytes);
        let watch_memory = async {
            loop {
                peak = peak.max(server.memory_megabytes());
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        let cycles = self.on_all_workers(|_, mut worker| async move {
            worker.latencies.reset();
            while started.elapsed() < duration {
                worker.cycle().await?;
                if let Some(pause) = pause {
                    tokio::time::sleep(pause).await;
                }
            }
            Ok(worker)
        });
        tokio::select! { done = cycles => done?, never = watch_memory => never }
        self.measure.peak_megabytes = peak;
        self.measure.elapsed += started.elapsed();
        self.measure.messages += deleted(&self.workers) - before;
        for (total, (after, before)) in
            self.measure.cpu.iter_mut().zip(self.server.cpu_times().into_iter().zip(cpu))
        {
            *total += after.saturating_sub(before);
        }
        Ok(self.workers.iter().try_for_each(|worker| self.measure.latencies.add(&worker.latencies))?)
    }

    pub fn take_measure(&mut self) -> Result<Measure> {
        Ok(std::mem::replace(&mut self.measure, Measure::new()?))
    }

    /// Drains the queues, checks that every id that was sent was deleted exactly once, and removes them.
    pub async fn audit(mut self) -> Result<()> {
        if let (Some(worker), Some(blocker)) = (self.workers.first_mut(), self.blocker.first()) {
            worker.client.delete(&self.queues[0], &self.blocker).await?;
            worker.deleted.push(blocker.id);
        }
        let workers = self.workers.len();
        self.on_all_workers(|index, mut worker| async move {
            for queue in (index % worker.queues.len()..worker.queues.len()).step_by(workers) {
                while worker.consume(queue, 10).await? > 0 {}
            }
            Ok(worker)
        })
        .await?;
        let sorted = |ids: fn(&Worker) -> &Vec<Uuid>| {
            let mut all: Vec<_> = self.workers.iter().flat_map(ids).collect();
            all.sort_unstable();
            all
        };
        let (sent, deleted) = (sorted(|worker| &worker.sent), sorted(|worker| &worker.deleted));
        ensure!(
            sent == deleted,
            "the audit failed: {} ids were sent, and the {} that were deleted differ",
            sent.len(),
            deleted.len()
        );
        self.discard().await
    }

    pub async fn discard(self) -> Result<()> {
        if self.spec.interface == Interface::Xml(Dialect::Rocketmq) {
            let path = format!("/streams/{}", self.queues[0]);
            return Admin::open(self.server).await?.call("DELETE", &path, json!(null)).await.map(drop);
        }
        self.for_each_queue("select pgmq.drop_queue($1)", "DeleteQueue", |name| json!({ "QueueUrl": name }))
            .await
    }
}
