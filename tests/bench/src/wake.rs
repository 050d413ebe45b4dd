//! How soon a waiting consumer has a message, against one send's round trip.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::admin::median_milliseconds;
use crate::load::random_text;
use crate::server::{Access, Server};
use crate::sqs::Sqs;

const PAUSE: Duration = Duration::from_millis(5);

pub async fn run(server: &Server, duration: Duration) -> Result<String> {
    let alone = measure(&server.access(), &server.access(), duration / 2).await?;
    let across = measure(&server.access(), &server.second().await?.plain, duration / 2).await?;
    Ok(format!("On one gateway: {alone} Across two: {across}"))
}

async fn measure(from: &Access, to: &Access, duration: Duration) -> Result<String> {
    let (mut sender, mut consumer) = (Sqs::open(from, false).await?, Sqs::open(to, false).await?);
    let name = &format!("wake{}", rand::random::<u32>());
    sender
        .call(
            "CreateQueue",
            &json!({ "QueueName": name, "Attributes": { "ReceiveMessageWaitTimeSeconds": "20" } })
                .to_string(),
        )
        .await?;
    let (mut sends, mut wakes, begun) = (Vec::new(), Vec::new(), Instant::now());
    while begun.elapsed() < duration {
        let mut send = async || {
            tokio::time::sleep(PAUSE).await;
            let started = Instant::now();
            anyhow::Ok((started, sender.send(name, &[random_text(256)], None).await?))
        };
        sends.push(send().await?.0.elapsed());
        let mut received = consumer.receive(name, 1).await?;
        let wait = async { Ok((consumer.receive(name, 1).await?, Instant::now())) };
        let ((started, sent), (woken, at)) = tokio::try_join!(send(), wait)?;
        ensure!(woken.first().map(|delivery| &delivery.id) == sent.first(), "another message came");
        wakes.push(at - started);
        received.extend(woken);
        consumer.delete(name, &received).await?;
    }
    sender.call("DeleteQueue", &json!({ "QueueUrl": name }).to_string()).await?;
    let [send, wake] = [sends, wakes].map(|mut times| median_milliseconds(&mut times));
    Ok(format!(
        "the median send takes {send:.2} ms, and send to receipt {wake:.2} ms. Ratio {:.2}.",
        wake / send
    ))
}
