//! The admin API, as the operator, on the dev account.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::http::Connection;
use crate::server::{Access, Server};

/// The gateway closes a connection that has been idle for twice this long.
const REOPEN_AFTER: Duration = Duration::from_secs(60);

pub struct Admin {
    connection: Connection,
    headers: String,
    access: Access,
    used_at: Instant,
}

impl Admin {
    pub async fn open(server: &Server) -> Result<Self> {
        let access = server.access();
        Ok(Self {
            connection: Connection::open(&access).await?,
            headers: format!(
                "host: {}\r\ncontent-type: application/json\r\nauthorization: Bearer {}",
                access.address,
                server.token()
            ),
            access,
            used_at: Instant::now(),
        })
    }

    /// `path` follows the account's, unless it starts with `/_`.
    pub async fn call(&mut self, method: &str, path: &str, body: Value) -> Result<&str> {
        if std::mem::replace(&mut self.used_at, Instant::now()).elapsed() > REOPEN_AFTER {
            self.connection = Connection::open(&self.access).await?;
        }
        let base = if path.starts_with("/_") { "" } else { "/_/api/accounts/dev" };
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let request = format!(
            "{method} {base}{path} HTTP/1.1\r\n{}\r\ncontent-length: {}\r\n\r\n{body}",
            self.headers,
            body.len()
        );
        let (status, reply) = self.connection.exchange(request.as_bytes()).await?;
        ensure!(status < 300, "{method} {path} failed: {reply}");
        Ok(reply)
    }

    pub async fn median_milliseconds(&mut self, method: &str, path: &str, body: Value) -> Result<f64> {
        let mut times = [Duration::ZERO; 31];
        for time in &mut times {
            let started = Instant::now();
            self.call(method, path, body.clone()).await?;
            *time = started.elapsed();
        }
        Ok(median_milliseconds(&mut times))
    }

    /// Its groups are `g0`, `g1` and so on.
    pub async fn create_stream(&mut self, name: &str, retention_seconds: u32, groups: usize) -> Result<()> {
        let stream = json!({ "name": name, "settings": { "retention_seconds": retention_seconds } });
        self.call("POST", "/streams", stream).await?;
        for group in 0..groups {
            self.call("POST", &format!("/streams/{name}/groups"), json!({ "name": format!("g{group}") }))
                .await?;
        }
        Ok(())
    }
}

pub fn median_milliseconds(times: &mut [Duration]) -> f64 {
    times.select_nth_unstable(times.len() / 2).1.as_secs_f64() * 1e3
}
