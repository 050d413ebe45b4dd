//! Finds connections whose peer has stalled. Hyper's one timer cannot tell a half-sent request, which
//! deserves seconds, from an idle keep-alive connection, which SDK pools hold for a minute or more.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, sleep};

const TICK: Duration = Duration::from_secs(2);
const HEAD_DEADLINE: Duration = Duration::from_secs(10);
const WRITE_DEADLINE: Duration = Duration::from_secs(30);
const IDLE_DEADLINE: Duration = Duration::from_secs(120);

const RAW_START_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Activity(Mutex<State>);

#[derive(Default)]
struct State {
    requests: u32,
    /// False on a new connection, and once the next request's first byte has come.
    idle: bool,
    /// Its pings arrive between requests without starting one.
    http2: bool,
    write_blocked: bool,
    /// When each large reply that is not yet written was made. HTTP/2 can hold one back without blocking.
    unwritten: Vec<Instant>,
    /// Since the connection last entered its present phase.
    waited: Duration,
    /// What has been read of the next request, for the spelling of its headers.
    raw_start: Vec<u8>,
}

pub struct Busy(Arc<Activity>);

pub struct Unwritten(Arc<Activity>, Instant);

impl Busy {
    pub fn unwritten_reply(&self) -> Unwritten {
        let now = Instant::now();
        self.0.0.lock().unwritten.push(now);
        Unwritten(self.0.clone(), now)
    }
}

impl Drop for Unwritten {
    fn drop(&mut self) {
        let unwritten = &mut self.0.0.lock().unwritten;
        unwritten.iter().position(|made| *made == self.1).map(|index| unwritten.remove(index));
    }
}

impl Activity {
    /// Also returns the request's first bytes.
    pub fn begin_request(self: &Arc<Self>, version: http::Version) -> (Busy, Vec<u8>) {
        let mut state = self.0.lock();
        state.requests += 1;
        state.http2 = version == http::Version::HTTP_2;
        (Busy(self.clone()), std::mem::take(&mut state.raw_start))
    }

    pub async fn stalled(&self) {
        loop {
            sleep(TICK).await;
            let mut state = self.0.lock();
            if state.unwritten.first().is_some_and(|made| made.elapsed() > IDLE_DEADLINE) {
                return;
            }
            let deadline = match *state {
                State { write_blocked: true, .. } => WRITE_DEADLINE,
                // A request has deadlines of its own.
                State { requests: 1.., .. } => continue,
                State { idle: true, .. } => IDLE_DEADLINE,
                State { .. } => HEAD_DEADLINE,
            };
            state.waited += TICK;
            if state.waited > deadline {
                return;
            }
        }
    }

    /// Resolves once no request has been in progress for a while, so that a drain need not wait for a
    /// peer that never finishes one.
    pub async fn quiet(&self) {
        let mut quiet_ticks = 0;
        while quiet_ticks < 2 {
            sleep(TICK / 4).await;
            let state = self.0.lock();
            quiet_ticks = if state.requests == 0 && !state.write_blocked { quiet_ticks + 1 } else { 0 };
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.requests -= 1;
        state.idle = true;
        state.waited = Duration::ZERO;
    }
}

pub struct Watched<S> {
    stream: S,
    activity: Arc<Activity>,
}

impl<S> Watched<S> {
    pub fn new(stream: S, activity: Arc<Activity>) -> Self {
        Self { stream, activity }
    }

    fn note_write<T>(&self, poll: Poll<T>) -> Poll<T> {
        let mut state = self.activity.0.lock();
        if state.write_blocked != poll.is_pending() {
            state.write_blocked = poll.is_pending();
            state.waited = Duration::ZERO;
        }
        poll
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let poll = Pin::new(&mut self.stream).poll_read(context, buffer);
        if poll.is_ready() {
            let mut state = self.activity.0.lock();
            if state.idle && !state.http2 {
                state.idle = false;
                state.waited = Duration::ZERO;
            }
            if state.requests == 0 && !state.http2 {
                let (read, room) = (&buffer.filled()[before..], RAW_START_BYTES - state.raw_start.len());
                state.raw_start.extend_from_slice(&read[..read.len().min(room)]);
            }
        }
        poll
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.note_write(poll)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.note_write(poll)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_flush(context);
        self.note_write(poll)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
