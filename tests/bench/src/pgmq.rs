//! The baseline: pgmq, called directly over SQL with prepared statements.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio_postgres::{Client, Statement};
use uuid::Uuid;

use crate::load::{Delivery, VISIBILITY_SECONDS};
use crate::server::Server;

pub async fn install(server: &Server) -> Result<()> {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--locked", "--manifest-path", manifest])
        .output()?;
    let metadata: Value = serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
    let package =
        metadata["packages"].as_array().and_then(|all| all.iter().find(|package| package["name"] == "pgmq"));
    let manifest =
        package.and_then(|package| package["manifest_path"].as_str()).context("the pgmq crate is missing")?;
    let sql =
        std::fs::read_to_string(Path::new(manifest).with_file_name("src/install/embedded/sql/pgmq.sql"))?;
    Ok(server.database().await?.batch_execute(&format!("create schema if not exists pgmq; {sql}")).await?)
}

pub struct Pgmq {
    client: Client,
    send_one: Statement,
    send_many: Statement,
    read: Statement,
    delete_one: Statement,
    delete_many: Statement,
}

impl Pgmq {
    pub async fn open(server: &Server) -> Result<Self> {
        let client = server.database().await?;
        Ok(Self {
            send_one: client.prepare("select pgmq.send($1, $2::jsonb)").await?,
            send_many: client.prepare("select pgmq.send_batch($1, $2::jsonb[])").await?,
            read: client.prepare("select msg_id, message from pgmq.read($1, $2, $3)").await?,
            delete_one: client.prepare("select pgmq.delete($1, $2::bigint)").await?,
            delete_many: client.prepare("select pgmq.delete($1, $2::bigint[])").await?,
            client,
        })
    }

    pub async fn send(&self, queue: &str, bodies: &[&str]) -> Result<Vec<Uuid>> {
        let rows = match &bodies.iter().map(|body| Value::from(*body)).collect::<Vec<_>>()[..] {
            [one] => self.client.query(&self.send_one, &[&queue, one]).await?,
            many => self.client.query(&self.send_many, &[&queue, &many]).await?,
        };
        Ok(rows.iter().map(id_of).collect())
    }

    pub async fn receive(&self, queue: &str, most: usize) -> Result<Vec<Delivery>> {
        let rows = self.client.query(&self.read, &[&queue, &VISIBILITY_SECONDS, &(most as i32)]).await?;
        Ok(rows.iter().map(|row| Delivery { id: id_of(row), receipt: String::new() }).collect())
    }

    pub async fn delete(&self, queue: &str, deliveries: &[Delivery]) -> Result<()> {
        match &deliveries.iter().map(|delivery| delivery.id.as_u128() as i64).collect::<Vec<_>>()[..] {
            [one] => self.client.execute(&self.delete_one, &[&queue, one]).await?,
            many => self.client.execute(&self.delete_many, &[&queue, &many]).await?,
        };
        Ok(())
    }
}

fn id_of(row: &tokio_postgres::Row) -> Uuid {
    Uuid::from_u128(row.get::<_, i64>(0) as u128)
}
