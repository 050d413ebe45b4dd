use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::Control;
use crate::{AccountId, Result};

#[derive(Debug, Serialize, ToSchema)]
pub struct AuditEntry {
    pub id: i64,
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    pub account_id: Option<AccountId>,
    #[schema(value_type = Object)]
    pub detail: Value,
}

impl Control {
    /// For an act that changes nothing else in the control database.
    pub async fn record(
        &self,
        actor: &str,
        action: &str,
        account: Option<AccountId>,
        detail: Value,
    ) -> Result<()> {
        self.begin_change().await?.commit(actor, action, account, detail).await
    }

    /// Newest first.
    pub async fn audit_log(
        &self,
        account: Option<AccountId>,
        before: Option<i64>,
        limit: i64,
    ) -> Result<Vec<AuditEntry>> {
        macro_rules! page {
            ($condition:literal) => {
                concat!(
                    "select id, at, actor, action, account_id, detail from audit_entry where id < $2 and ",
                    $condition,
                    " order by id desc limit $3"
                )
            };
        }
        let statement =
            if account.is_some() { page!("account_id = $1") } else { page!("$1::bigint is null") };
        let entry = |row: &tokio_postgres::Row| AuditEntry {
            id: row.get(0),
            at: row.get(1),
            actor: row.get(2),
            action: row.get(3),
            account_id: row.get(4),
            detail: row.get(5),
        };
        Ok(self
            .database
            .query(statement, &[&account, &before.unwrap_or(i64::MAX), &limit])
            .await?
            .iter()
            .map(entry)
            .collect())
    }
}
