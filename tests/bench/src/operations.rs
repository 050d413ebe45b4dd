//! The median time of each operation of each protocol, one call at a time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::admin::{Admin, median_milliseconds};
use crate::http::between;
use crate::server::Server;
use crate::sqs::Sqs;
use crate::xml_queues::{Dialect, XmlQueues};

const SCRIPTS: &str = include_str!("operations.txt");
/// A placeholder, and the marks around its value in a reply.
const CAPTURES: [(&str, &str, char); 6] = [
    ("{id}", "<MessageId>", '<'),
    ("{receipt}", "<ReceiptHandle>", '<'),
    ("{receipt}", "<PopReceipt>", '<'),
    ("{receipt}", r#""ReceiptHandle":""#, '"'),
    ("{task}", r#""TaskHandle":""#, '"'),
    ("{subscription}", "<SubscriptionArn>", '<'),
];

pub async fn run(server: &Server, scale: f64) -> Result<String> {
    let (access, mut admin) = (server.access(), Admin::open(server).await?);
    admin.call("POST", "/queues", json!({ "name": "operations" })).await?;
    admin.create_stream("operations", 3600, 1).await?;
    admin.call("POST", "/streams", json!({ "name": "halves", "type": "transactional" })).await?;
    admin.call("POST", "/streams/halves/groups", json!({ "name": "g0" })).await?;
    let account = server.command(&["account", "show", &access.account])?;
    let home = format!("{}:{}", access.region, account["id"].as_str().context("the account has no id")?);

    let mut report = String::from("The median call, in ms.");
    for (protocol, script) in SCRIPTS.split("\n[").skip(1).filter_map(|section| section.split_once("]\n")) {
        let dialect = match protocol {
            "Azure" => Dialect::Azure,
            "RocketMQ" => Dialect::Rocketmq,
            _ => Dialect::Mns,
        };
        let (mut aws, mut xml) = (Sqs::open(&access, false).await?, XmlQueues::open(&access, dialect).await?);
        let mut steps: Vec<(_, Vec<Duration>)> =
            script.lines().map(|line| (line.split_once(' ').unwrap_or((line, "")), Vec::new())).collect();
        for _ in 0..(200.0 * scale).ceil() as u32 {
            let mut values =
                HashMap::from([("{home}", home.clone()), ("{name}", format!("op{}", rand::random::<u32>()))]);
            for ((operation, request), times) in &mut steps {
                let request =
                    values.iter().fold(request.to_string(), |text, (name, value)| text.replace(name, value));
                let (action, started) = (operation.trim_start_matches('-'), Instant::now());
                let reply = match protocol {
                    "SQS" => aws.call(action, &request).await?,
                    "SNS" => aws.call(action, &format!("Action={action}&{request}")).await?,
                    _ => {
                        let mut parts = request.splitn(3, ' ');
                        let [method, target, body] = [(); 3].map(|()| parts.next().unwrap_or(""));
                        xml.call(method, target, body).await?
                    }
                };
                times.push(started.elapsed());
                values.extend(CAPTURES.iter().filter_map(|(name, start, end)| {
                    Some((*name, between(reply, start, *end).next()?.to_string()))
                }));
            }
        }
        let timed = steps.iter_mut().filter(|((operation, _), _)| !operation.starts_with('-'));
        let medians: Vec<_> = timed
            .map(|((operation, _), times)| format!("{operation} {:.2}", median_milliseconds(times)))
            .collect();
        report += &format!("\n- {protocol}: {}.", medians.join(", "));
    }
    let subscriber: Value =
        serde_json::from_str(admin.call("GET", "/queues/operations", Value::Null).await?)?;
    ensure!(subscriber["ready"] != 0, "nothing that was published arrived");
    for path in ["/queues/operations", "/streams/operations", "/streams/halves"] {
        admin.call("DELETE", path, Value::Null).await?;
    }
    Ok(report)
}
