//! Postern's benchmark. It starts `postern dev`, runs each case beside its reference on the same
//! PostgreSQL, audits every message id, and prints a table. Compare only ratios within one run.

mod admin;
mod cases;
mod depth;
mod endurance;
mod http;
mod load;
mod neighbour;
mod operating;
mod operations;
mod pgmq;
mod process;
mod second;
mod senders;
mod server;
mod sqs;
mod streams;
mod topics;
mod wake;
mod xml_queues;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use self::cases::Case;
use self::server::Server;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The cases that do not fit the table.
const REPORTS: &str = "wake neighbour operations watched topics streams depth pages idle-polls overload";
const SOAK: &str = "soak";

#[derive(Parser)]
struct Arguments {
    /// The cases to run [default: all but soak]
    cases: Vec<String>,
    /// How long each side of a case is measured
    #[arg(long, default_value_t = 12.0)]
    seconds: f64,
    /// Scales the backlogs and the time that a snapshot is held
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    #[arg(long, default_value = "target/release/postern")]
    postern: PathBuf,
}

/// One thread, since the client shares the machine with what it measures.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let usual = format!("{} {REPORTS}", cases::USUAL);
    let names = if arguments.cases.is_empty() { usual.clone() } else { arguments.cases.join(" ") };
    let (reports, cases): (Vec<_>, Vec<_>) =
        names.split(' ').partition(|name| REPORTS.split(' ').chain([SOAK]).any(|report| report == *name));
    let cases: Option<Vec<_>> = cases.iter().map(|name| Case::named(name, arguments.scale)).collect();
    let cases = cases.with_context(|| format!("the cases are: {usual} {SOAK}"))?;
    let duration = Duration::from_secs_f64(arguments.seconds);

    // Some cases open ten thousand connections.
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    _ = setrlimit(Resource::RLIMIT_NOFILE, most.min(1 << 20), most);
    let server = Server::start(&arguments.postern).await?;
    let run = async {
        pgmq::install(&server).await?;
        server.warm_up(arguments.scale).await?;
        println!("{}\n\n{}", server.describe().await?, cases::HEADING);
        for case in cases {
            println!("{}", case.run(&server, duration).await?);
        }
        for name in reports {
            let report = match name {
                "neighbour" => neighbour::run(&server, duration).await,
                "wake" => wake::run(&server, duration).await,
                "watched" => operating::watched(&server, duration).await,
                "pages" => operating::pages(&server, arguments.scale).await,
                "topics" => topics::run(&server, duration).await,
                "streams" => streams::run(&server, duration, arguments.scale).await,
                "depth" => depth::run(&server, arguments.scale).await,
                "idle-polls" => endurance::idle_polls(&server, arguments.scale).await,
                "operations" => operations::run(&server, arguments.scale).await,
                SOAK => endurance::soak(&server, arguments.scale).await,
                _ => endurance::overload(&server, duration).await,
            };
            println!("\n{name}: {}", report?);
        }
        println!("\nEvery id was audited: none was lost or duplicated.");
        Ok(())
    };
    tokio::select! { result = run => result, _ = tokio::signal::ctrl_c() => anyhow::bail!("interrupted") }
}
