//! A quiet account's latency: alone, beside an account that offers ten times its quota, and beside one whose
//! messages are as large as they can be.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::task::JoinSet;

use crate::cases::{PLAIN, ROUNDS};
use crate::load::{Load, Spec, random_text};
use crate::server::{Access, Server};
use crate::sqs::Sqs;

const QUOTA: u32 = 200;
const NOISY_CONNECTIONS: u32 = 20;

pub async fn run(server: &Server, duration: Duration) -> Result<String> {
    let noisy = server.limited_access(&["--requests-per-second", &QUOTA.to_string()])?;
    Sqs::open(&noisy, false).await?.call("CreateQueue", r#"{"QueueName":"bench"}"#).await?;
    let bulky = server.access();
    Sqs::open(&bulky, false).await?.call("CreateQueue", r#"{"QueueName":"bulky"}"#).await?;
    let quiet = || Load::prepare(server, Spec { connections: 1, with_quotas: true, ..PLAIN });
    let mut loads = [quiet().await?, quiet().await?, quiet().await?];
    let (round, pause) = (duration / ROUNDS, Some(Duration::from_millis(2)));
    let (mut offered, mut admitted, mut hauled) = (0, 0, 0);
    for _ in 0..ROUNDS {
        loads[0].run(round, pause).await?;
        let ((calls, successes), ()) =
            tokio::try_join!(apart(flood(noisy.clone(), round)), loads[1].run(round, pause))?;
        hauled += tokio::try_join!(apart(haul(bulky.clone(), round)), loads[2].run(round, pause))?.0;
        (offered, admitted) = (offered + calls, admitted + successes);
    }
    let mut p99 = [0.0; 3];
    for (p99, mut load) in p99.iter_mut().zip(loads) {
        *p99 = load.take_measure()?.milliseconds_at(0.99);
        load.audit().await?;
    }
    Sqs::open(&bulky, false).await?.call("DeleteQueue", r#"{"QueueUrl":"bulky"}"#).await?;
    let [alone, flooded, crowded] = p99;
    let [offered, admitted, hauled] =
        [offered, admitted, hauled].map(|count| f64::from(count) / duration.as_secs_f64());
    Ok(format!(
        "A quiet account's p99 is {alone:.2} ms alone. Beside an account that offers {offered:.0} requests/s against a quota of \
         {QUOTA} ({admitted:.0} admitted, with bursts): {flooded:.2} ms, ratio {:.2}. Beside one that sends, receives and \
         deletes {hauled:.0} messages of 1 MiB a second: {crowded:.2} ms, ratio {:.2}.",
        flooded / alone,
        crowded / alone
    ))
}

/// On a thread of its own, as another customer's client would be.
async fn apart<T: Send + 'static>(client: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(client);
    tokio::task::spawn_blocking(run).await?
}

/// One connection's cycles, without a pause. Returns how many there were.
async fn haul(access: Access, duration: Duration) -> Result<u32> {
    let (mut sqs, started, mut cycles) = (Sqs::open(&access, false).await?, Instant::now(), 0);
    while started.elapsed() < duration {
        sqs.send("bulky", &[random_text(1 << 20)], None).await?;
        let received = sqs.receive("bulky", 1).await?;
        sqs.delete("bulky", &received).await?;
        cycles += 1;
    }
    Ok(cycles)
}

/// Returns how many sends were offered, and how many admitted.
async fn flood(access: Access, duration: Duration) -> Result<(u32, u32)> {
    let (started, period) = (Instant::now(), Duration::from_secs(1) * NOISY_CONNECTIONS / (QUOTA * 10));
    let mut tasks = JoinSet::new();
    for index in 0..NOISY_CONNECTIONS {
        let mut sqs = Sqs::open(&access, false).await?;
        tasks.spawn(async move {
            let body = format!(r#"{{"QueueUrl":"bench","MessageBody":"{}"}}"#, "x".repeat(256));
            let mut ticks =
                tokio::time::interval_at((started + period * index / NOISY_CONNECTIONS).into(), period);
            let (mut offered, mut admitted) = (0, 0);
            while started.elapsed() < duration {
                ticks.tick().await;
                let (status, reply) = sqs.try_call("SendMessage", &body).await?;
                ensure!(status == 200 || reply.contains("RequestThrottled"), "{reply}");
                (offered, admitted) = (offered + 1, admitted + u32::from(status == 200));
            }
            Ok((offered, admitted))
        });
    }
    tasks
        .join_all()
        .await
        .into_iter()
        .try_fold((0, 0), |sum, counts| counts.map(|counts| (sum.0 + counts.0, sum.1 + counts.1)))
}
