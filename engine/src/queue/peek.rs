use std::sync::Arc;

use super::probe::ProbeRow;
use super::{Message, Queue, Scan};
use crate::commit::Leased;
use crate::database::schema::sql;
use crate::{Cell, Error, Result};

impl Cell {
    /// The first ready messages, by priority and then oldest first. It changes nothing, and gives no receipts.
    pub async fn peek(&self, queue: &Arc<Queue>, most: u32) -> Result<Vec<Message>> {
        self.prober.refresh(queue).await?;
        let scan = Scan::begin(queue, 0);
        let probe = ProbeRow::new(queue, &scan.bands, self.clock.now());
        let statement = sql!("select routines.inspect_peek($1, $2, $3)");
        let row = self.database()?.one(statement, &[&probe, &scan.cursors, &(most as i32)]).await?;
        let Some(mut found) = row.get::<_, Option<Vec<Leased>>>(0) else {
            self.forget(queue);
            return Err(Error::Stale);
        };
        let mut messages = self.decode(queue, &mut found)?;
        messages.iter_mut().for_each(|message| message.receipt.clear());
        Ok(messages)
    }
}
