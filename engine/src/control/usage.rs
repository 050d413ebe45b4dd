//! What each account used, by region and hour.

use jiff::Timestamp;
use postgres_types::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::Control;
use crate::{AccountId, Error, Result};

const MOST_ROWS: usize = 200_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct UsageAmounts {
    /// Those that were authenticated and within the request quota.
    pub requests: u64,
    pub throttled_requests: u64,
    pub messages_sent: u64,
    pub messages_received: u64,
    /// Of bodies and attributes.
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub peak_stored_bytes: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    pub hour: Timestamp,
    pub account_id: AccountId,
    pub region: String,
    #[serde(flatten)]
    pub amounts: UsageAmounts,
}

pub struct UsageFilter {
    pub account: Option<AccountId>,
    /// Hours that start at or after `from`, and before `to`.
    pub from: Timestamp,
    pub to: Timestamp,
}

impl Control {
    /// Takes one gateway's running totals, so saving them twice is harmless.
    pub async fn save_usage(&self, gateway_id: Uuid, totals: &[Usage]) -> Result<()> {
        let upsert = "insert into usage
                      select hour, account_id, region, $1, requests, throttled_requests, messages_sent, messages_received,
                             bytes_sent, bytes_received, peak_stored_bytes
                      from jsonb_populate_recordset(null::usage, $2)
                      on conflict (hour, account_id, region, gateway_id) do update set
                          requests = excluded.requests, throttled_requests = excluded.throttled_requests,
                          messages_sent = excluded.messages_sent, messages_received = excluded.messages_received,
                          bytes_sent = excluded.bytes_sent, bytes_received = excluded.bytes_received,
                          peak_stored_bytes = excluded.peak_stored_bytes";
        self.database.write(upsert, &[&gateway_id, &Json(totals)]).await.map(drop)
    }

    pub async fn usage(&self, filter: &UsageFilter) -> Result<Vec<Usage>> {
        let statement = "select to_jsonb(u) from (
                             select hour, account_id::text, region, sum(requests) as requests,
                                    sum(throttled_requests) as throttled_requests, sum(messages_sent) as messages_sent,
                                    sum(messages_received) as messages_received, sum(bytes_sent) as bytes_sent,
                                    sum(bytes_received) as bytes_received, max(peak_stored_bytes) as peak_stored_bytes
                             from usage where hour >= $1 and hour < $2 and account_id between $3 and $4
                             group by hour, usage.account_id, region order by hour, usage.account_id, region limit $5
                         ) u";
        let (first, last) = filter.account.map_or((0, i64::MAX), |account| (account.0, account.0));
        let rows = self
            .database
            .query(statement, &[&filter.from, &filter.to, &first, &last, &(MOST_ROWS as i64 + 1)])
            .await?;
        if rows.len() > MOST_ROWS {
            return Err(Error::Invalid(format!(
                "that is more than {MOST_ROWS} rows; ask for a shorter period or one account"
            )));
        }
        Ok(rows.iter().map(|row| row.get::<_, Json<_>>(0).0).collect())
    }
}
