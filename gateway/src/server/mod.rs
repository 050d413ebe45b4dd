//! Listeners and connections, up to the choice of a protocol.

mod body;
mod connection;
mod dispatch;
mod request;
mod spelling;
mod tls;
mod watchdog;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
pub use body::{Body, Budget};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
pub use request::{Request, Response, http_date, no_content, parse_http_date, respond};
pub use spelling::spell_headers;
pub use tls::load_certificate;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use self::connection::Listener;
use crate::gateway::Gateway;

const MOST_CONNECTIONS: u64 = 100_000;
/// File descriptors kept back for databases and outgoing calls.
const SPARE_FILES: u64 = 256;
const DRAIN_DEADLINE: Duration = Duration::from_secs(15);

pub fn bind(address: SocketAddr) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(4096)
    };
    listen().map_err(|error| match error.kind() {
        std::io::ErrorKind::AddrInUse => {
            anyhow!("{address} is already in use; stop what is listening there, or listen on another port")
        }
        _ => anyhow!("cannot listen on {address}: {error}"),
    })
}

/// Resolves on Ctrl-C or SIGTERM. The handlers are in place as soon as this returns.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

/// Serves until `stop`, then drains. `sockets` are those of the configuration's listeners, in order.
pub async fn serve(
    gateway: Arc<Gateway>,
    sockets: Vec<TcpListener>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let certificates = Arc::new(tls::Certificates::load(&gateway.config.certificates)?);
    let _reloading = AbortOnDropHandle::new(tokio::spawn(certificates.clone().keep_loaded()));
    let _chores = crate::chores::start(&gateway);
    let (admin, slots, tasks) =
        (Arc::new(crate::admin::Admin::new(&gateway)), connection_slots(), TaskTracker::new());
    for (socket, settings) in sockets.into_iter().zip(&gateway.config.listeners) {
        tracing::info!(address = %socket.local_addr()?, tls = settings.tls, region = settings.region, "listening");
        let listener = Listener {
            gateway: gateway.clone(),
            admin: admin.clone(),
            tls: settings.tls.then(|| certificates.acceptor()).transpose()?,
            region: settings.region.as_deref().map(Arc::from),
        };
        tasks.spawn(gateway.draining.clone().run_until_cancelled_owned(accept(
            socket,
            listener.into(),
            slots.clone(),
            tasks.clone(),
        )));
    }

    tasks.spawn(crate::topics::Relay::run(gateway.clone()));

    stop.await;
    tracing::info!("draining");
    gateway.draining.cancel();
    tasks.close();
    let drained = timeout(DRAIN_DEADLINE, tasks.wait()).await;
    if drained.and(timeout(DRAIN_DEADLINE, gateway.close()).await).is_err() {
        tracing::warn!("stopped before every request had finished");
    }
    Ok(())
}

fn connection_slots() -> Arc<Semaphore> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((1024, 1024));
    let wanted = hard.min(MOST_CONNECTIONS + SPARE_FILES).max(soft);
    let files = if setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_ok() { wanted } else { soft };
    Arc::new(Semaphore::new(files.saturating_sub(SPARE_FILES).clamp(64, MOST_CONNECTIONS) as usize))
}

async fn accept(socket: TcpListener, listener: Arc<Listener>, slots: Arc<Semaphore>, tasks: TaskTracker) {
    loop {
        match socket.accept().await {
            // Past the limit, a connection is closed at once.
            Ok((stream, peer)) => {
                let Ok(slot) = slots.clone().try_acquire_owned() else { continue };
                let listener = listener.clone();
                tasks.spawn(async move {
                    listener.serve(stream, peer).await;
                    drop(slot);
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
