//! Hashing, encrypting and escaping a large message take milliseconds, for which small requests must not wait.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;

use tokio::sync::Semaphore;
use tokio::task::block_in_place;

/// Below this, the work costs less than moving it.
const HEAVY_BYTES: usize = 128 << 10;

/// Half of the cores are kept for the rest.
static TURNS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2)))
});

/// Whether a request has turned out to carry much, in either direction.
#[derive(Default)]
pub struct Weight(AtomicBool);

impl Weight {
    pub fn expect(&self, bytes: usize) {
        if bytes >= HEAVY_BYTES {
            self.0.store(true, Relaxed);
        }
    }

    /// Runs a request. Once it is heavy, each further step leaves its thread's other tasks to another thread.
    pub async fn carry<T>(&self, mut work: Pin<&mut impl Future<Output = T>>) -> T {
        let light = poll_fn(|context| match self.0.load(Relaxed) {
            true => Poll::Ready(None),
            false => work.as_mut().poll(context).map(Some),
        });
        if let Some(output) = light.await {
            return output;
        }
        loop {
            let turn = TURNS.acquire().await;
            let step = poll_fn(|context| Poll::Ready(block_in_place(|| work.as_mut().poll(context)))).await;
            drop(turn);
            match step {
                Poll::Ready(output) => return output,
                // The work has this task's waker.
                Poll::Pending => futures_util::pending!(),
            }
        }
    }
}
