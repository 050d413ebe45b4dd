//! Sending, changing and receiving messages, within their owner's quotas.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use postern_engine::{
    Change, Changed, Content, Error, Honour, Message, NewEntry, NewMessage, Queue, Receive, Refusal, Sent,
};

use super::Call;
use crate::failure::Failure;
use crate::identity::{Action, QueueName, Tenant};
use crate::quota::Tenancy;
use crate::region::Site;

const MOST_IN_FLIGHT: u64 = 120_000;

#[derive(Default)]
pub struct ReceiveOptions<'a> {
    pub max_messages: usize,
    pub hide_for: Duration,
    pub wait: Duration,
    pub attempt_id: Option<&'a str>,
    pub tags: &'a [&'a str],
}

impl Call<'_> {
    /// Messages count against the queue's owner, whoever sends or receives them.
    fn owner_of(&self, queue: &Queue) -> Result<(Arc<Tenant>, &Site, Arc<Tenancy>), Failure> {
        let account = queue.owner.account;
        let tenant = self.tenant_of(account).ok_or(Failure::Suspended)?;
        if account == self.principal.account() {
            return Ok((tenant, self.site, self.tenancy.clone()));
        }
        let site = self.region.site_of(&tenant)?;
        Ok((tenant, site, site.tenancies.of(account)))
    }

    pub async fn send(&self, queue: &Arc<Queue>, messages: &[NewMessage]) -> Result<Vec<Sent>, Failure> {
        let bytes = messages.iter().map(|message| message.content.metered_size()).sum();
        self.within_quotas(queue, messages.len(), bytes, queue.cell().send(queue, messages)).await
    }

    pub async fn append(&self, stream: &Arc<Queue>, entry: NewEntry) -> Result<Sent, Failure> {
        self.within_quotas(stream, 1, entry.content.metered_size(), stream.cell().append(stream, entry)).await
    }

    /// A body that differs from the stored one is as good as a send: it needs that permission, and its
    /// growth counts as bytes sent. SDKs repeat the stored one just to extend a lease.
    pub async fn change_one(
        &self,
        queue: &Arc<Queue>,
        change: Change<'_>,
        body: Option<&str>,
        honour: Honour,
    ) -> Result<Result<Changed, Refusal>, Failure> {
        let (mut content, mut growth) = (None, 0);
        if let Some(body) = body
            && let Some(stored) = queue.cell().content_of(queue, change.receipt).await?
            && *stored.body != *body
        {
            self.authorize(Action::SendMessage, Some(QueueName::of(queue)), Some(queue))?;
            growth = body.len().saturating_sub(stored.body.len());
            content = Some(Content { body: body.into(), ..stored });
        }
        let changes = [Change { content: content.as_ref(), ..change }];
        let mut results =
            self.within_quotas(queue, 0, growth, queue.cell().change(queue, &changes, honour)).await?;
        Ok(results.pop().unwrap_or(Err(Refusal::Gone)))
    }

    pub async fn within_quotas<T>(
        &self,
        queue: &Queue,
        messages: usize,
        bytes: usize,
        write: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Failure> {
        if bytes + messages == 0 {
            return Ok(write.await?);
        }
        let (tenant, site, tenancy) = self.owner_of(queue)?;
        let (quotas, messages, bytes) = (&tenant.account.quotas, messages as u64, bytes as u64);
        let room = site.tenancies.reserve_storage(&site.cell, &tenancy, quotas, bytes).await?;
        if !self.charged.swap(true, Relaxed) {
            tenancy.admit_messages(quotas, messages, bytes)?;
        }
        let written = write.await?;
        room.fill(messages);
        Ok(written)
    }

    /// A wait ends empty when the gateway drains, and with a refusal when the credential or either
    /// account stops being good.
    pub async fn receive(
        &self,
        queue: &Arc<Queue>,
        options: &ReceiveOptions<'_>,
    ) -> Result<Vec<Message>, Failure> {
        let (mut owner, site, tenancy) = self.owner_of(queue)?;
        let quotas = owner.account.quotas;
        let request = Receive {
            max_messages: options.max_messages,
            hide_for: options.hide_for,
            deadline: self.started + options.wait,
            in_flight_limit: quotas.max_in_flight.unwrap_or(MOST_IN_FLIGHT).min(MOST_IN_FLIGHT),
            attempt_id: options.attempt_id,
            tags: options.tags,
        };
        let receive = site.cell.receive(queue, &request);
        let messages = if options.wait.is_zero() {
            receive.await?
        } else {
            let _open = self.tenancy.open_long_poll(&self.principal.tenant.account.quotas)?;
            let mut caller = self.principal.tenant.clone();
            tokio::pin!(receive);
            loop {
                tokio::select! {
                    biased;
                    messages = &mut receive => break messages?,
                    () = self.gateway.draining.cancelled() => return Ok(Vec::new()),
                    () = caller.replaced.cancelled() => {}
                    () = owner.replaced.cancelled() => {}
                }
                caller = self.gateway.directory.reconfirm(&self.principal)?;
                owner = self.gateway.directory.tenant(queue.owner.account).ok_or(Failure::Suspended)?;
                owner.require_active()?;
            }
        };
        let bytes = self.check_room_for_reply(&messages)?;
        tenancy.count_received(messages.len() as u64, bytes as u64);
        Ok(messages)
    }

    pub async fn peek(&self, queue: &Arc<Queue>, most: u32) -> Result<Vec<Message>, Failure> {
        let messages = queue.cell().peek(queue, most).await?;
        self.check_room_for_reply(&messages)?;
        Ok(messages)
    }

    /// Returns their size. Received messages that are refused here return when their visibility ends.
    pub fn check_room_for_reply(&self, messages: &[Message]) -> Result<usize, Failure> {
        let bytes = messages.iter().map(|message| message.content.metered_size()).sum();
        match self.body_budgets().iter().all(|budget| budget.has_room_for(bytes)) {
            true => Ok(bytes),
            false => Err(Error::Overloaded.into()),
        }
    }
}
