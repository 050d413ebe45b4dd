use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, oneshot};
use uuid::Uuid;

use crate::commit::{self, KeyHolder, Operation, Write};
use crate::database::Session;
use crate::database::schema::sql;
use crate::{Cell, Content, Error, NewMessage, Owner, Queue, Result};

/// With no messages, it only checks that the queue is as the caller saw it.
pub struct Delivery {
    pub queue: Arc<Queue>,
    pub messages: Vec<NewMessage>,
}

/// For a duplicate, those of the first message.
pub struct Numbered {
    pub id: Uuid,
    pub sequence: Option<i64>,
    pub is_duplicate: bool,
}

/// A publish to an ordered topic that has its numbers, and holds up others in its groups until it commits.
/// It runs outside the lanes, because what subscribers get holds the number, and is encrypted before it is sent.
pub struct Turn {
    transaction: Session,
    _connection: OwnedSemaphorePermit,
}

impl Cell {
    /// Only the group and the deduplication id of each message are looked at.
    pub async fn take_turn(&self, topic: &Queue, messages: &[&Content]) -> Result<(Turn, Vec<Numbered>)> {
        let key_only = |content: &&Content| {
            let (group, deduplication_id) = (content.group.clone(), content.deduplication_id.clone());
            self.send_row(
                topic,
                &NewMessage {
                    content: Content { group, deduplication_id, ..Default::default() },
                    ..Default::default()
                },
            )
        };
        let sends = messages.iter().map(key_only).collect::<Result<Vec<_>>>()?;
        let connection =
            tokio::time::timeout(crate::database::POOL_WAIT, self.turns.clone().acquire_owned()).await;
        let connection = connection.ok().and_then(Result::ok).ok_or(Error::Overloaded)?;
        let transaction = self.database()?.transaction().await?;
        let holders: Vec<KeyHolder> =
            transaction.one(sql!("select routines.topic_number($1)"), &[&sends]).await?.get(0);
        let numbered = sends.iter().filter_map(|send| {
            let holder = holders.iter().find(|holder| Some(holder.key) == send.deduplication_key)?;
            Some(Numbered {
                id: holder.message_id,
                sequence: holder.sequence,
                is_duplicate: holder.message_id != send.id,
            })
        });
        Ok((Turn { transaction, _connection: connection }, numbered.collect()))
    }

    /// Makes all of the deliveries or none. They are to queues of this cell.
    pub async fn publish(
        &self,
        topic: &Arc<Queue>,
        published: usize,
        deliveries: Vec<Delivery>,
        turn: Option<Turn>,
    ) -> Result<()> {
        let mut also = Vec::with_capacity(deliveries.len());
        for Delivery { queue, messages } in &deliveries {
            assert!(std::ptr::eq(Arc::as_ptr(&queue.cell()), self), "a delivery is to another cell");
            let sends = self.prepare_sends(queue, messages).await?;
            also.push(Write { sends, ..Write::on(queue) });
        }
        drop(deliveries);
        let write = Write { also, ..Write::on(topic) };
        match turn {
            None => _ = self.submit(write).await?,
            Some(turn) => {
                let (reply, answer) = oneshot::channel();
                let operation = Operation::Write(Write { reply: Some(reply), ..write });
                // In a task, so that waiters hear of the commit even if the caller has gone.
                tokio::spawn(commit::run_alone(topic.cell(), turn.transaction, operation));
                commit::answered(answer.await)?;
            }
        }
        topic.state.record_passing(published);
        Ok(())
    }

    /// The owner and name of each outbox that may have something to deliver.
    pub async fn ready_outboxes(&self) -> Result<Vec<(Owner, String)>> {
        let rows = self.database()?.query(sql!("select * from routines.topic_ready_outboxes()"), &[]).await?;
        Ok(rows.iter().map(|row| (Owner { account: row.get(0), epoch: row.get(1) }, row.get(2))).collect())
    }
}
