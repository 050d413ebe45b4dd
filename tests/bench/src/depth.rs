//! How long a peek and a count take on a deep queue, against one of ten thousand messages.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::admin::median_milliseconds;
use crate::cases::PLAIN;
use crate::load::{Load, Spec};
use crate::server::Server;
use crate::xml_queues::{Dialect, XmlQueues};

const CALLS: usize = 300;

pub async fn run(server: &Server, scale: f64) -> Result<String> {
    let mut loads = Vec::new();
    for depth in [1e4, 1e6] {
        loads.push(
            Load::prepare(server, Spec { backlog: (depth * scale) as usize, connections: 50, ..PLAIN })
                .await?,
        );
    }
    let mut client = XmlQueues::open(&server.access(), Dialect::Azure).await?;
    let mut report = String::from("The median call with ten thousand and with a million messages waiting.");
    for (name, rest) in [("Peek", "/messages?peekonly=true"), ("Count", "?comp=metadata")] {
        let mut times: [Vec<Duration>; 2] = Default::default();
        for _ in 0..CALLS {
            for (load, times) in loads.iter().zip(&mut times) {
                let started = Instant::now();
                client.call("GET", &format!("/dev/{}{rest}", load.queues[0]), "").await?;
                times.push(started.elapsed());
            }
        }
        let [shallow, deep] = times.map(|mut times| median_milliseconds(&mut times));
        report += &format!(" {name}: {shallow:.2} ms and {deep:.2} ms, ratio {:.2}.", deep / shallow);
    }
    for load in loads {
        load.discard().await?;
    }
    Ok(report)
}
