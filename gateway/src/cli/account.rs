use anyhow::Result;
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::output::confirm;
use super::{Client, Output, parse_seconds};
use crate::quota::parse_limit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create an account and its first key
    Create {
        /// 3 to 24 lower-case letters and digits
        name: String,
        #[command(flatten)]
        quotas: Quotas,
    },
    /// List all accounts
    List,
    /// Show an account, with the progress of any cleanup
    Show { name: Option<String> },
    /// Show or change an account's quotas, which hold per region
    Quota {
        name: String,
        #[command(flatten)]
        quotas: Quotas,
    },
    /// Refuse an account's requests, and delete its queues after a grace period
    Suspend {
        name: String,
        #[arg(long, default_value = "7d", value_parser = parse_seconds)]
        grace: u64,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
    /// End a suspension
    Resume { name: String },
    /// Delete an account and all that it has, at once
    Delete {
        name: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Clone, serde::Serialize)]
struct Limit(Option<u64>);

macro_rules! quotas {
    ($($(#[$help:meta])* $name:ident,)*) => {
        #[derive(clap::Args)]
        #[command(next_help_heading = "Quotas (a number, a size such as 10GiB, or none)")]
        pub struct Quotas {
            $($(#[$help])* #[arg(long, value_name = "N", value_parser = |text: &str| parse_limit(text).map(Limit))] $name: Option<Limit>,)*
        }

        impl Quotas {
            fn given(self) -> Map<String, Value> {
                [$(self.$name.map(|limit| (stringify!($name).into(), json!(limit)))),*].into_iter().flatten().collect()
            }
        }
    };
}

quotas! {
    /// Requests of any kind
    requests_per_second,
    /// Messages sent
    messages_per_second,
    /// Bytes of messages sent
    bytes_per_second,
    /// Queues
    max_queues,
    /// Topics
    max_topics,
    /// Streams
    max_streams,
    /// Bytes of stored messages
    max_stored_bytes,
    /// Receives that are waiting
    max_long_polls,
    /// Messages in flight on one queue, up to 120000
    max_in_flight,
}

impl Command {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let answer = match self {
            Self::Create { name, quotas } => {
                client
                    .send(Method::POST, &["accounts"], json!({ "name": name, "quotas": quotas.given() }))
                    .await?
            }
            Self::List => return output.table(&list(client).await?, &["id", "name", "state", "created_at"]),
            Self::Show { name } => {
                client
                    .call(Method::GET, &["accounts", &name.map_or_else(|| client.default_account(), Ok)?])
                    .await?
            }
            Self::Quota { name, quotas } => {
                let mut account = match quotas.given() {
                    changes if changes.is_empty() => client.call(Method::GET, &["accounts", &name]).await?,
                    changes => {
                        client.send(Method::PATCH, &["accounts", &name, "quotas"], changes.into()).await?
                    }
                };
                account["quotas"].take()
            }
            Self::Suspend { name, grace, yes } => {
                let period = humantime::format_duration(std::time::Duration::from_secs(grace));
                confirm(
                    &format!(
                        "Unless {name} is resumed within {period}, all its queues and messages are deleted."
                    ),
                    &name,
                    yes,
                )?;
                client
                    .send(Method::POST, &["accounts", &name, "suspend"], json!({ "grace_seconds": grace }))
                    .await?
            }
            Self::Resume { name } => client.call(Method::POST, &["accounts", &name, "resume"]).await?,
            Self::Delete { name, yes } => {
                client.call(Method::GET, &["accounts", &name]).await?;
                confirm(
                    &format!(
                        "This deletes the account {name}, its keys, and its queues and messages in every region."
                    ),
                    &name,
                    yes,
                )?;
                client.call(Method::DELETE, &["accounts", &name]).await?
            }
        };
        output.record(&answer)
    }
}

async fn list(client: &Client) -> Result<Value> {
    let (mut all, mut after) = (Vec::new(), String::new());
    loop {
        let page =
            client.json(client.request(Method::GET, &["accounts"])?.query(&[("after", &after)])).await?;
        all.extend(page["accounts"].as_array().into_iter().flatten().cloned());
        let Some(next) = page["next"].as_str() else { return Ok(all.into()) };
        after = next.into();
    }
}
