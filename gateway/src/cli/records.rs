//! `postern usage` and `postern audit`. Both cover every account unless `--account` is given.

use std::io::Write;

use anyhow::Result;
use reqwest::Method;

use super::{Client, Output};

#[derive(clap::Args, serde::Serialize)]
pub struct Usage {
    /// A date (UTC) or an RFC 3339 time [default: 31 days before --to]
    #[arg(long, value_parser = parse_time)]
    from: Option<jiff::Timestamp>,
    /// A date (UTC) or an RFC 3339 time, not included [default: now]
    #[arg(long, value_parser = parse_time)]
    to: Option<jiff::Timestamp>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    #[serde(skip)]
    csv: bool,
}

fn parse_time(text: &str) -> Result<jiff::Timestamp, String> {
    let time = text.parse().or_else(|_| format!("{text}T00:00:00Z").parse());
    time.map_err(|_| "write a date such as 2030-01-31, or a time such as 2030-01-31T12:00:00Z".into())
}

impl Usage {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let request =
            client.request(Method::GET, &["usage"])?.query(&self).query(&[("account", &client.account)]);
        if self.csv {
            return Ok(std::io::stdout()
                .write_all(client.text(request.query(&[("format", "csv")])).await?.as_bytes())?);
        }
        let columns = [
            "hour",
            "account_id",
            "region",
            "requests",
            "messages_sent",
            "messages_received",
            "bytes_sent",
            "peak_stored_bytes",
        ];
        output.table(&client.json(request).await?, &columns)
    }
}

#[derive(clap::Args, serde::Serialize)]
pub struct Audit {
    /// Only entries older than the one with this id
    #[arg(long)]
    before: Option<i64>,
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
}

impl Audit {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let request =
            client.request(Method::GET, &["audit"])?.query(&self).query(&[("account", &client.account)]);
        output.table(&client.json(request).await?, &["id", "at", "actor", "action", "account_id", "detail"])
    }
}
