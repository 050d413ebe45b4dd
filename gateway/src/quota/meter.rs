//! One account's usage of one region through this gateway.

use std::collections::BTreeMap;

use jiff::Timestamp;
use postern_engine::control::UsageAmounts;

#[derive(Default)]
pub struct Meter {
    /// Since the last period closed. Counting needs no clock this way.
    pub recent: UsageAmounts,
    hours: BTreeMap<Timestamp, UsageAmounts>,
    unsaved: bool,
}

impl Meter {
    pub fn note_stored(&mut self, bytes: u64) {
        self.recent.peak_stored_bytes = self.recent.peak_stored_bytes.max(bytes);
    }

    /// Adds the recent usage to its hour. Returns whether there is anything to save.
    pub fn close_period(&mut self, now: Timestamp) -> bool {
        let recent = std::mem::take(&mut self.recent);
        if recent != UsageAmounts::default() {
            let hour = Timestamp::from_second(now.as_second() / 3600 * 3600).unwrap_or(now);
            // Even if the clock is set back, a saved hour is never started again from nothing.
            let hour = self.hours.keys().next_back().map_or(hour, |latest| hour.max(*latest));
            let total = self.hours.entry(hour).or_default();
            total.requests += recent.requests;
            total.throttled_requests += recent.throttled_requests;
            total.messages_sent += recent.messages_sent;
            total.messages_received += recent.messages_received;
            total.bytes_sent += recent.bytes_sent;
            total.bytes_received += recent.bytes_received;
            total.peak_stored_bytes = total.peak_stored_bytes.max(recent.peak_stored_bytes);
            self.unsaved = true;
        }
        self.unsaved
    }

    pub fn totals(&self) -> impl Iterator<Item = (Timestamp, UsageAmounts)> {
        self.hours.iter().map(|(hour, amounts)| (*hour, *amounts))
    }

    pub fn saved(&mut self) {
        self.unsaved = false;
        self.hours = self.hours.pop_last().into_iter().collect();
    }
}
