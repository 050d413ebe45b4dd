//! One connection, from the TLS handshake to its close.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use postern_engine::heavy;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::body::hold_reply;
use super::watchdog::{Activity, Watched};
use super::{Body, Request, dispatch};
use crate::admin::Admin;
use crate::gateway::Gateway;

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// For the request line and headers together.
const LARGEST_HEAD: usize = 128 << 10;
const MOST_STREAMS: u32 = 256;
/// While draining, a request that is already on its way has this long to arrive.
const LAST_CALL: Duration = Duration::from_millis(250);

pub struct Listener {
    pub gateway: Arc<Gateway>,
    pub admin: Arc<Admin>,
    pub tls: Option<TlsAcceptor>,
    pub region: Option<Arc<str>>,
}

impl Listener {
    pub async fn serve(self: Arc<Self>, stream: TcpStream, peer: SocketAddr) {
        _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else { return self.speak_http(stream, peer).await };
        // Boxed, so that plain connections do not carry the room for a TLS session.
        let secured = Box::pin(async {
            if let Ok(Ok(stream)) = timeout(HANDSHAKE_DEADLINE, tls.accept(stream)).await {
                self.clone().speak_http(stream, peer).await;
            }
        });
        secured.await;
    }

    async fn speak_http(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: SocketAddr,
    ) {
        let activity = Arc::new(Activity::default());
        let io = TokioIo::new(Watched::new(stream, activity.clone()));
        let service = service_fn(|request: http::Request<hyper::body::Incoming>| {
            let (this, (busy, raw_start)) = (self.clone(), activity.begin_request(request.version()));
            // Boxed, so that an idle connection does not keep the room for a request.
            Box::pin(async move {
                let (head, body) = request.into_parts();
                let proxies = &this.gateway.config.trusted_proxies;
                let mut request =
                    Request::new(head, peer.ip(), this.tls.is_some(), this.region.clone(), proxies);
                request.raw_start = raw_start;
                let request = Arc::new(request);
                let work = pin!(dispatch::handle(&this.gateway, &this.admin, &request, Body::new(body)));
                let response = heavy::carry(work).await;
                let account = request
                    .tenant
                    .get()
                    .map_or(&this.gateway.unsigned_body_budget, |tenant| &tenant.body_budget);
                Ok::<_, !>(hold_reply(response, &[account, &this.gateway.body_budget], &busy))
            })
        });
        let mut builder = Builder::new(TokioExecutor::new());
        builder.http1().max_buf_size(LARGEST_HEAD).header_read_timeout(None);
        builder.http2().max_concurrent_streams(MOST_STREAMS).max_header_list_size(LARGEST_HEAD as u32);
        let mut connection = pin!(builder.serve_connection(io, service));

        // In a task of its own, so that its timers are not polled whenever the connection is.
        let draining = self.gateway.draining.clone();
        let watched = activity.clone();
        let watchdog = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move {
            let stalled = draining.run_until_cancelled(watched.stalled()).await.is_some();
            if !stalled {
                sleep(LAST_CALL).await;
            }
            stalled
        }));
        // Errors here are the peer's doing, and not worth a log line.
        let stalled = tokio::select! {
            _ = &mut connection => return,
            stalled = watchdog => stalled.unwrap_or(true),
        };
        if !stalled {
            connection.as_mut().graceful_shutdown();
            tokio::select! { _ = connection => {}, () = activity.quiet() => {} }
        }
    }
}
