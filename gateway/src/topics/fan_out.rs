//! Gathers one publish's deliveries, and commits them together.

use std::sync::Arc;

use postern_engine::{
    Delivery, DeliveryFailure, Error, Fate, Kind, NewMessage, Queue, QueueAddress, Subscription, Target,
    Terms, Turn,
};

use super::{APPROVED_NOTE, Dialect, Notice, Publication, Routes};
use crate::call::Call;
use crate::failure::Failure;
use crate::gateway::Gateway;
use crate::identity::admits_delivery;

/// Over all the copies that one request makes.
const LARGEST_FAN_OUT: usize = 64 << 20;

struct FanOut<'a> {
    gateway: &'a Gateway,
    topic: &'a Arc<Queue>,
    deliveries: Vec<Delivery>,
    failures: Vec<DeliveryFailure>,
    copies: usize,
    bytes: usize,
}

/// Decides whether deliveries need an outbox. One that has an outbox keeps it, for the sake of order.
pub fn subscription_terms(gateway: &Gateway, topic: &Queue, terms: Terms) -> Terms {
    let is_local = |address: &QueueAddress| {
        let owner = gateway.directory.tenant(address.account);
        let site = owner.and_then(|owner| gateway.region(&address.region).ok()?.site_of(&owner).ok());
        site.is_some_and(|site| Arc::ptr_eq(&site.cell, &topic.cell()))
    };
    let is_direct = matches!(&terms.target, Target::Queue(address) if is_local(address))
        && terms.dead_letter.iter().all(is_local);
    Terms { relayed: terms.relayed || !is_direct, ..terms }
}

/// A subscriber's queue cannot take a message, and trying again would not help.
pub(super) struct Refusal {
    pub reason: &'static str,
    /// The refusal stands only if this has not changed.
    pub queue: Option<Arc<Queue>>,
}

impl<'a> FanOut<'a> {
    pub fn new(gateway: &'a Gateway, topic: &'a Arc<Queue>) -> Self {
        Self { gateway, topic, deliveries: Vec::new(), failures: Vec::new(), copies: 0, bytes: 0 }
    }

    pub async fn add(&mut self, to: &Subscription, publication: &Publication) -> Result<(), Failure> {
        let (topic, terms) = (self.topic, &to.terms);
        let Terms { target: Target::Queue(address), relayed: false, .. } = terms else {
            let outbox = topic.cell().any_version_of(topic.owner, Kind::OUTBOX, &to.outbox_name()).await;
            let outbox = outbox.map_err(|error| if error.is_fault() { error } else { Error::Stale })?;
            return self.push(
                outbox,
                Some(publication.for_outbox(crate::aws::sns::protocol_of(to), topic.is_ordered())),
            );
        };
        let Err(reason) = self.add_to(address, to, publication).await? else { return Ok(()) };
        let mut fate = Fate::Dropped;
        if let Some(address) = &terms.dead_letter
            && self.add_to(address, to, publication).await?.is_ok()
        {
            fate = Fate::DeadLettered;
        }
        self.failures.push(failure(to, publication, 1, reason.into(), fate));
        Ok(())
    }

    async fn add_to(
        &mut self,
        address: &QueueAddress,
        to: &Subscription,
        publication: &Publication,
    ) -> Result<Result<(), &'static str>, Failure> {
        match address_message(self.gateway, self.topic, address, to, publication).await? {
            Ok((queue, message)) => self.push(queue, Some(message)).map(Ok),
            Err(Refusal { reason, queue }) => {
                queue.map_or(Ok(()), |queue| self.push(queue, None)).map(|()| Err(reason))
            }
        }
    }

    fn push(&mut self, queue: Arc<Queue>, message: Option<NewMessage>) -> Result<(), Failure> {
        self.copies += usize::from(message.is_some());
        self.bytes += message.as_ref().map_or(0, |message| message.content.metered_size());
        self.deliveries.push(Delivery { queue, messages: message.into_iter().collect() });
        match self.bytes > LARGEST_FAN_OUT {
            true => Err(Error::Invalid(format!(
                "the copies for all subscribers would exceed {LARGEST_FAN_OUT} bytes"
            ))
            .into()),
            false => Ok(()),
        }
    }

    pub async fn commit(self, published: usize, turn: Option<Turn>) -> postern_engine::Result<()> {
        let (cell, is_outbox) =
            (self.topic.cell(), |delivery: &&Delivery| delivery.queue.kind == Kind::OUTBOX);
        let outboxes: Vec<_> =
            self.deliveries.iter().filter(is_outbox).map(|delivery| delivery.queue.clone()).collect();
        cell.publish(self.topic, published, self.deliveries, turn).await?;
        self.failures.into_iter().for_each(|failure| self.gateway.relay.report(self.topic, failure));
        outboxes.iter().for_each(|outbox| self.gateway.relay.wake(&cell, outbox.owner, &outbox.name));
        Ok(())
    }
}

pub(super) fn failure(
    to: &Subscription,
    publication: &Publication,
    attempt: u32,
    reason: String,
    fate: Fate,
) -> DeliveryFailure {
    DeliveryFailure {
        at: jiff::Timestamp::now(),
        subscription_id: to.id,
        message_id: publication.head.id,
        attempt,
        reason,
        fate,
    }
}

/// Finds a queue and asks its policy, and puts the message in the subscriber's form.
pub(super) async fn address_message(
    gateway: &Gateway,
    topic: &Queue,
    address: &QueueAddress,
    to: &Subscription,
    publication: &Publication,
) -> Result<Result<(Arc<Queue>, NewMessage), Refusal>, Failure> {
    // The same words, so that a topic's owner cannot tell which queues other accounts have.
    let closed = "the queue does not exist, or its policy does not admit the topic";
    let refuse = |reason, queue| Ok(Err(Refusal { reason, queue }));
    let Some(owner) = gateway.directory.active_owner(address.account).await? else {
        return refuse(closed, None);
    };
    let site = gateway.region(&address.region)?.site_of(&owner)?;
    let queue = match site.cell.any_version_of(owner.account.owner(), Kind::QUEUE, &address.name).await {
        Err(Error::Missing(_)) => return refuse(closed, None),
        found => found?,
    };
    if !admits_delivery(&queue, topic, to.terms.notes.contains_key(APPROVED_NOTE)) {
        return refuse(closed, Some(queue));
    } else if queue.is_ordered() && !topic.is_ordered() {
        return refuse("a FIFO queue cannot take the messages of a standard topic", Some(queue));
    }

    let mut content = Dialect::content(gateway, topic, to, publication).await?;
    content.sender.clone_from(&publication.content.sender);
    content.properties.clone_from(&publication.content.properties);
    content.group = publication.content.group.clone().filter(|_| queue.is_ordered() == topic.is_ordered());
    content.deduplication_id = publication.head.deduplication_id.clone().filter(|_| queue.is_ordered());
    // The publish answers for the room in its own account and cell. Another's lack of it must not stop the topic.
    if address.account != topic.owner.account || !Arc::ptr_eq(&site.cell, &topic.cell()) {
        let tenancy = site.tenancies.of(address.account);
        match site
            .tenancies
            .reserve_storage(&site.cell, &tenancy, &owner.account.quotas, content.metered_size() as u64)
            .await
        {
            Err(Failure::OverQuota { .. }) if !to.terms.relayed => {
                return refuse("the queue's account has no storage left", None);
            }
            room => drop(room?),
        }
    }
    // A late delivery must not pass for a duplicate of a message that the topic took as distinct.
    Ok(Ok((queue, NewMessage { content, deduplicate_as: Some(publication.head.id), ..Default::default() })))
}

impl Call<'_> {
    /// Gives each publication its id, time and number. Each copy counts against the topic's owner as a message sent.
    pub async fn publish(&self, topic: &Arc<Queue>, publications: &mut [Publication]) -> Result<(), Failure> {
        let (cell, routes) = (topic.cell(), Routes::of(topic).await?);
        let (mut turn, mut duplicates) = (None, vec![false; publications.len()]);
        if topic.is_ordered() {
            let contents: Vec<_> = publications.iter().map(|publication| &publication.content).collect();
            let (taken, numbers) = cell.take_turn(topic, &contents).await?;
            for ((publication, is_duplicate), number) in
                publications.iter_mut().zip(&mut duplicates).zip(numbers)
            {
                (publication.head.id, publication.head.sequence, *is_duplicate) =
                    (number.id, number.sequence, number.is_duplicate);
            }
            turn = Some(taken);
        }
        let (mut fan_out, mut published) = (FanOut::new(self.gateway, topic), 0);
        for (publication, _) in
            publications.iter_mut().zip(duplicates).filter(|(_, is_duplicate)| !is_duplicate)
        {
            publication.head.at = cell.now().into();
            publication.head.deduplication_id.clone_from(&publication.content.deduplication_id);
            published += 1;
            for subscription in routes.matching(publication)? {
                fan_out.add(subscription, publication).await?;
            }
        }
        self.within_quotas(
            topic,
            fan_out.copies.max(published),
            fan_out.bytes,
            fan_out.commit(published, turn),
        )
        .await
    }
}

impl Gateway {
    /// Tells one subscriber that its subscription needs confirming, or has ended.
    pub async fn notify(
        &self,
        topic: &Queue,
        to: &Subscription,
        notice: Notice,
        text: String,
    ) -> Result<(), Failure> {
        let mut publication =
            Publication::new(postern_engine::Content { body: text.into(), ..Default::default() });
        (publication.head.notice, publication.head.at) = (notice, topic.cell().now().into());
        if topic.is_ordered() {
            publication.content.group = Some(to.id.to_string());
            publication.head.deduplication_id = Some(publication.head.id.to_string());
        }
        let publication = &publication;
        crate::call::until_current(|| async move {
            let topic = topic.cell().queue(topic.owner, Kind::TOPIC, &topic.name).await?;
            let mut fan_out = FanOut::new(self, &topic);
            fan_out.add(to, publication).await?;
            Ok(fan_out.commit(0, None).await?)
        })
        .await
    }
}
