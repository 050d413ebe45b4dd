//! Calls to the admin API.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use percent_encoding::utf8_percent_encode;
use reqwest::{Certificate, Method, RequestBuilder};
use serde_json::Value;

use crate::form::RESERVED;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Client {
    /// The gateway to call
    #[arg(long, global = true, env = "POSTERN_URL", default_value = "http://127.0.0.1:9324")]
    url: String,
    /// A token for the admin API
    #[arg(long, global = true, env = "POSTERN_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// The account to act on, by name or id [default: $POSTERN_ACCOUNT]
    #[arg(long, global = true)]
    pub account: Option<String>,
    /// A certificate authority to trust instead of the system's
    #[arg(long, global = true, env = "POSTERN_CA_FILE")]
    ca_file: Option<PathBuf>,
}

impl Client {
    pub fn default_account(&self) -> Result<String> {
        let account = self.account.clone().or_else(|| std::env::var("POSTERN_ACCOUNT").ok());
        account.context("no account is named; pass --account, or set POSTERN_ACCOUNT")
    }

    /// Each of `path` is one segment, whatever it holds.
    pub fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        let token = self.token.as_deref().context("POSTERN_TOKEN is not set; load the env file of `postern dev`, or see `postern token create --help`")?;
        if path.iter().any(|segment| segment.chars().all(|c| c == '.')) {
            bail!("a name cannot be empty or only periods");
        }
        let path: Vec<_> =
            path.iter().map(|segment| utf8_percent_encode(segment, RESERVED).to_string()).collect();
        let mut client = reqwest::Client::builder()
            .timeout(Duration::from_secs(60))
            .redirect(reqwest::redirect::Policy::none());
        if let Some(file) = &self.ca_file {
            let pem = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            client = client.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
        }
        let url = format!("{}/_/api/{}", self.url.trim_end_matches('/'), path.join("/"));
        Ok(client.build()?.request(method, url).bearer_auth(token.trim()))
    }

    pub async fn text(&self, request: RequestBuilder) -> Result<String> {
        let response = request
            .send()
            .await
            .map_err(reqwest::Error::without_url)
            .with_context(|| format!("cannot reach {}", self.url))?;
        let (status, text) = (response.status(), response.text().await?);
        match serde_json::from_str::<Value>(&text)
            .ok()
            .filter(|_| !status.is_success())
            .as_ref()
            .and_then(|body| body["error"].as_str())
        {
            Some(message) => bail!("{}", super::output::printable(message)),
            None if !status.is_success() => bail!("{} answered {status}; is it a Postern gateway?", self.url),
            None => Ok(text),
        }
    }

    pub async fn json(&self, request: RequestBuilder) -> Result<Value> {
        let text = self.text(request).await?;
        serde_json::from_str(if text.is_empty() { "{}" } else { &text }).context("the answer is not JSON")
    }

    pub async fn call(&self, method: Method, path: &[&str]) -> Result<Value> {
        self.json(self.request(method, path)?).await
    }

    pub async fn send(&self, method: Method, path: &[&str], body: Value) -> Result<Value> {
        self.json(self.request(method, path)?.json(&body)).await
    }
}
