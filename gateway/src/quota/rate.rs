//! One rate quota on one gateway.
//!
//! The limiter's cells are nanoseconds of the account's time, with one second of burst. An amount costs
//! the time that it is worth at this gateway's share of the quota, so a change of quota or of share
//! needs no new limiter, which would hand out a fresh burst.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::clock::{Clock, DefaultClock};
use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter};

const BURST: NonZeroU32 = NonZeroU32::new(1_000_000_000).expect("not zero");
/// The weight of the latest period in the smoothed demand.
const SMOOTHING: f64 = 0.3;
/// What all gateways together keep back for those that have had no demand lately.
const RESERVE: f64 = 0.05;

pub struct Rate<C: Clock = DefaultClock> {
    limiter: RateLimiter<NotKeyed, InMemoryState, C, NoOpMiddleware<C::Instant>>,
    /// A batch worth more than the burst passes when the limiter is full, and is paid for by this wait.
    paying_off: Option<(C::Instant, Duration)>,
    quota: Option<u64>,
    share: f64,
    /// Admitted and then not used, which the limiter cannot take back.
    credit: u64,
    offered: u64,
    demand: f64,
}

impl<C: Clock + Default> Default for Rate<C> {
    fn default() -> Self {
        Self {
            limiter: RateLimiter::direct_with_clock(Quota::per_second(BURST), C::default()),
            paying_off: None,
            quota: None,
            share: 1.0,
            credit: 0,
            offered: 0,
            demand: 0.0,
        }
    }
}

impl<C: Clock> Rate<C> {
    pub fn admit(&mut self, quota: Option<u64>, amount: u64) -> bool {
        use governor::clock::Reference;
        if self.quota != quota {
            (self.quota, self.paying_off) = (quota, None);
        }
        let Some(quota) = quota else { return true };
        self.offered += amount;
        if let Some(left) = self.credit.checked_sub(amount) {
            self.credit = left;
            return true;
        }
        let clock = self.limiter.clock();
        if self
            .paying_off
            .is_some_and(|(since, wait)| Duration::from(clock.now().duration_since(since)) < wait)
        {
            return false;
        }
        let cost = (amount as f64 * 1e9 / (quota as f64 * self.share)) as u64;
        let Some(cells) = NonZeroU32::new(cost.min(BURST.get().into()) as u32) else { return true };
        let admitted = matches!(self.limiter.check_n(cells), Ok(Ok(())));
        self.paying_off =
            (admitted && cost > BURST.get().into()).then(|| (clock.now(), Duration::from_nanos(cost)));
        admitted
    }

    pub fn give_back(&mut self, amount: u64) {
        self.credit = self.credit.max(amount);
    }

    /// How much a second this gateway is being asked for, admitted or not.
    pub fn demand(&mut self, period: Duration) -> f64 {
        let latest = std::mem::take(&mut self.offered) as f64 / period.as_secs_f64();
        self.demand += (latest - self.demand) * SMOOTHING;
        self.demand
    }

    /// Each gateway gets its demand and an equal part of what is spare or, if nothing is, its proportion.
    pub fn share_with(&mut self, others: &[f64]) {
        let Some(quota) = self.quota.map(|quota| quota as f64) else { return };
        let (total, gateways) = (self.demand + others.iter().sum::<f64>(), 1.0 + others.len() as f64);
        let share = (self.demand + (quota - total).max(0.0) / gateways) / total.max(quota);
        let share = share.max(RESERVE / gateways);
        if let Some((_, wait)) = &mut self.paying_off {
            *wait = wait.mul_f64(self.share / share);
        }
        self.share = share;
    }
}

#[cfg(test)]
mod tests {
    use governor::clock::FakeRelativeClock;
    use proptest::prelude::*;

    use super::*;

    type TestRate = Rate<FakeRelativeClock>;

    #[test]
    fn the_burst_is_one_second_and_never_less_than_a_batch() {
        let mut rate = TestRate::default();
        assert_eq!((0..500).filter(|_| rate.admit(Some(100), 1)).count(), 100);

        let mut rate = TestRate::default();
        assert!(rate.admit(Some(2), 10));
        rate.limiter.clock().advance(Duration::from_millis(4900));
        assert!(!rate.admit(Some(2), 1));
        rate.limiter.clock().advance(Duration::from_millis(100));
        assert!(rate.admit(Some(2), 10));
    }

    #[test]
    fn what_is_given_back_costs_nothing() {
        let mut rate = TestRate::default();
        for _ in 0..50 {
            assert!(rate.admit(Some(100), 10));
            rate.give_back(10);
        }
        assert_eq!((0..500).filter(|_| rate.admit(Some(100), 1)).count(), 100);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, ..crate::seeded() })]

        #[test]
        fn gateways_together_keep_to_the_quota(loads in prop::collection::vec(0..12u64, 2..5), busy in 3..30u64) {
            const QUOTA: u64 = 200;
            let loads: Vec<_> = loads.into_iter().chain([busy]).collect();
            let mut rates: Vec<_> = loads.iter().map(|_| TestRate::default()).collect();
            let mut admitted = 0;
            for tick in 0..1200 {
                for (rate, load) in rates.iter_mut().zip(&loads) {
                    rate.limiter.clock().advance(Duration::from_millis(10));
                    admitted += (0..*load).filter(|_| rate.admit(Some(QUOTA), 1) && tick >= 200).count() as u64;
                }
                if tick % 25 == 24 {
                    let demands: Vec<_> = rates.iter_mut().map(|rate| rate.demand(Duration::from_millis(250))).collect();
                    for (index, rate) in rates.iter_mut().enumerate() {
                        rate.share_with(&[&demands[..index], &demands[index + 1..]].concat());
                    }
                }
            }
            prop_assert!((QUOTA * 9..=QUOTA * 11).contains(&admitted), "{admitted} in 10 s");
        }
    }
}
