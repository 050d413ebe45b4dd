//! Hashing, encrypting and escaping a large message take milliseconds, for which small requests must not wait.
//!
//! A request runs in [`carry`], and calls [`bear`] once it has a large message in hand. What it does from
//! there to its next wait leaves the thread's other tasks to another thread.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::Poll;

use tokio::sync::Semaphore;
use tokio::task::{block_in_place, yield_now};

/// Below this, the work costs less than moving it.
const HEAVY_BYTES: usize = 128 << 10;

/// Half of the cores are kept for the rest.
static TURNS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2)))
});

tokio::task_local! {
    /// Whether this step is heavy, or has asked that the next be.
    static IS_HEAVY: Cell<bool>;
}

/// It may wait for a turn, so the caller holds no connection or lock. Outside [`carry`] it does nothing.
pub async fn bear(bytes: usize) {
    if bytes >= HEAVY_BYTES && IS_HEAVY.try_with(|is_heavy| !is_heavy.replace(true)).unwrap_or(false) {
        yield_now().await;
    }
}

pub async fn carry<T>(mut work: Pin<&mut impl Future<Output = T>>) -> T {
    let steps = async {
        loop {
            let light = poll_fn(|context| match work.as_mut().poll(context) {
                Poll::Pending if IS_HEAVY.with(Cell::get) => Poll::Ready(None),
                step => step.map(Some),
            });
            if let Some(output) = light.await {
                return output;
            }
            let _turn = TURNS.acquire().await;
            let heavy = poll_fn(|context| Poll::Ready(block_in_place(|| work.as_mut().poll(context))));
            match heavy.await {
                Poll::Ready(output) => return output,
                Poll::Pending => IS_HEAVY.with(|is_heavy| is_heavy.set(false)),
            }
        }
    };
    IS_HEAVY.scope(Cell::new(false), steps).await
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    /// The work blocks until another task has run, on a runtime with one thread.
    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn other_tasks_run_beside_each_heavy_step() {
        let work = async {
            for _ in 0..2 {
                bear(HEAVY_BYTES).await;
                let (sender, receiver) = mpsc::channel();
                tokio::spawn(async move { sender.send(()) });
                receiver.recv_timeout(Duration::from_secs(30)).unwrap();
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::spawn(async { carry(pin!(work)).await }).await.unwrap();
    }
}
