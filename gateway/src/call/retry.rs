//! Calls that meet a queue which has changed since it was looked up.

use std::time::Duration;

use postern_engine::Error;

use crate::failure::{Failure, Fault};

const MOST_TRIES: u32 = 50;

/// An error that may only mean that a queue changed under the call.
pub trait MaybeStale: From<Error> {
    fn is_stale(&self) -> bool;
}

impl MaybeStale for Failure {
    fn is_stale(&self) -> bool {
        matches!(self, Self::Engine(Error::Stale))
    }
}

impl<E> MaybeStale for Fault<E> {
    fn is_stale(&self) -> bool {
        matches!(self, Self::Common(failure) if failure.is_stale())
    }
}

/// Repeats work that looks its queues up itself, for as long as they change under it.
pub async fn until_current<T, E: MaybeStale, F: Future<Output = Result<T, E>>>(
    work: impl Fn() -> F,
) -> Result<T, E> {
    for tries in 0..MOST_TRIES {
        match work().await {
            Err(error) if error.is_stale() => {}
            result => return result,
        }
        if tries > 0 {
            tokio::time::sleep(Duration::from_millis(rand::random_range(0..=tries.into()))).await;
        }
    }
    Err(Error::Stale.into())
}
