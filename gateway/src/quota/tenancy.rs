//! One account in one region, as this gateway counts it.

use std::time::Duration;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use postern_engine::control::Quotas;
use postern_engine::{AccountId, Demand, SharedDemand};
use tokio::time::Instant;

use super::SHARE_EVERY;
use super::meter::Meter;
use super::rate::Rate;
use crate::failure::Failure;

/// An account stays in the exchange for this many rounds after its last request.
const ROUNDS_KEPT: u32 = 12;
const STORAGE_TRUSTED_FOR: Duration = Duration::from_secs(3);

pub struct Tenancy {
    pub account: AccountId,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    requests: Rate,
    messages: Rate,
    bytes: Rate,
    long_polls: u64,
    long_polls_elsewhere: u64,
    /// As the last exchange found it.
    stored: u64,
    /// Sends that are under way, and sends committed since that exchange began.
    storing: u64,
    stored_since: u64,
    exchanged_at: Option<Instant>,
    rounds_left: u32,
    meter: Meter,
}

impl State {
    fn note_activity(&mut self, quotas: &Quotas) {
        self.rounds_left = if *quotas == Quotas::UNLIMITED { 0 } else { ROUNDS_KEPT };
    }

    fn throttle(&mut self, quota: &'static str) -> Result<(), Failure> {
        self.meter.recent.throttled_requests += 1;
        Err(Failure::Throttled(quota))
    }
}

impl Tenancy {
    pub fn new(account: AccountId) -> Self {
        Self { account, state: Mutex::default() }
    }

    pub fn admit_requests(&self, quotas: &Quotas, count: u64) -> Result<(), Failure> {
        let mut state = self.state.lock();
        state.note_activity(quotas);
        if !state.requests.admit(quotas.requests_per_second, count) {
            return state.throttle("requests_per_second");
        }
        state.meter.recent.requests += count;
        Ok(())
    }

    pub fn admit_messages(&self, quotas: &Quotas, messages: u64, bytes: u64) -> Result<(), Failure> {
        let mut state = self.state.lock();
        if !state.messages.admit(quotas.messages_per_second, messages) {
            return state.throttle("messages_per_second");
        } else if !state.bytes.admit(quotas.bytes_per_second, bytes) {
            state.messages.give_back(messages);
            return state.throttle("bytes_per_second");
        }
        Ok(())
    }

    pub fn count_received(&self, messages: u64, bytes: u64) {
        let recent = &mut self.state.lock().meter.recent;
        recent.messages_received += messages;
        recent.bytes_received += bytes;
    }

    pub fn open_long_poll(&self, quotas: &Quotas) -> Result<LongPoll<'_>, Failure> {
        let mut state = self.state.lock();
        if let Some(limit) =
            quotas.max_long_polls.filter(|limit| state.long_polls + state.long_polls_elsewhere >= *limit)
        {
            return Err(Failure::OverQuota { name: "max_long_polls", limit });
        }
        state.long_polls += 1;
        Ok(LongPoll(self))
    }

    pub(super) fn knows_storage(&self) -> bool {
        self.state.lock().exchanged_at.is_some_and(|at| at.elapsed() < STORAGE_TRUSTED_FOR)
    }

    pub(super) fn reserve_storage(&self, quotas: &Quotas, bytes: u64) -> Result<Room<'_>, Failure> {
        let mut state = self.state.lock();
        state.note_activity(quotas);
        let total = state.stored + state.stored_since + state.storing + bytes;
        if let Some(limit) = quotas.max_stored_bytes.filter(|limit| total > *limit) {
            return Err(Failure::OverQuota { name: "max_stored_bytes", limit });
        }
        state.storing += bytes;
        Ok(Room { tenancy: self, bytes, messages: None })
    }

    pub(super) fn meter(&self) -> MappedMutexGuard<'_, Meter> {
        MutexGuard::map(self.state.lock(), |state| &mut state.meter)
    }

    pub(super) fn needs_sharing(&self) -> bool {
        let state = &mut *self.state.lock();
        if state.rounds_left == 1 && state.long_polls == 0 {
            // The shares would be out of date by the next request.
            [&mut state.requests, &mut state.messages, &mut state.bytes]
                .into_iter()
                .for_each(|rate| rate.share_with(&[]));
            (state.rounds_left, state.long_polls_elsewhere) = (0, 0);
        } else if state.rounds_left > 1 {
            state.rounds_left -= 1;
        }
        state.rounds_left > 0
    }

    /// Also returns the mark to pass to [`Self::apply`].
    pub(super) fn demand(&self) -> (Demand, u64) {
        let state = &mut *self.state.lock();
        let period =
            state.exchanged_at.map_or(SHARE_EVERY, |at| at.elapsed()).clamp(SHARE_EVERY, 2 * SHARE_EVERY);
        let rates =
            [&mut state.requests, &mut state.messages, &mut state.bytes].map(|rate| rate.demand(period));
        let amounts = rates.into_iter().chain([state.long_polls as f64]).collect();
        (Demand { account: self.account, amounts }, state.stored_since)
    }

    pub(super) fn apply(&self, shared: &SharedDemand, mark: u64) {
        let state = &mut *self.state.lock();
        let column = |index: usize| {
            shared.others.iter().filter_map(|amounts| amounts.get(index).copied()).collect::<Vec<_>>()
        };
        for (index, rate) in
            [&mut state.requests, &mut state.messages, &mut state.bytes].into_iter().enumerate()
        {
            rate.share_with(&column(index));
        }
        state.long_polls_elsewhere = column(3).iter().sum::<f64>() as u64;
        state.stored = shared.stored_bytes;
        state.stored_since -= mark;
        state.exchanged_at = Some(Instant::now());
        state.meter.note_stored(shared.stored_bytes);
    }
}

pub struct LongPoll<'a>(&'a Tenancy);

impl Drop for LongPoll<'_> {
    fn drop(&mut self) {
        self.0.state.lock().long_polls -= 1;
    }
}

/// Storage held for a send that is under way.
pub struct Room<'a> {
    tenancy: &'a Tenancy,
    bytes: u64,
    messages: Option<u64>,
}

impl Room<'_> {
    /// The send has committed.
    pub fn fill(mut self, messages: u64) {
        self.messages = Some(messages);
    }
}

impl Drop for Room<'_> {
    fn drop(&mut self) {
        let mut state = self.tenancy.state.lock();
        state.storing -= self.bytes;
        if let Some(messages) = self.messages {
            state.stored_since += self.bytes;
            state.meter.recent.messages_sent += messages;
            state.meter.recent.bytes_sent += self.bytes;
        }
    }
}
