//! The one client for URLs that customers supply. It checks the address that it dials, follows no
//! redirects, uses no proxy, and bounds both the time and the reply.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::{Request, Response, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use ipnet::IpNet;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

const LARGEST_REPLY: usize = 256 << 10;

fn networks(list: &[&str]) -> Vec<IpNet> {
    list.iter().map(|network| network.parse().expect("a literal")).collect()
}

/// From IANA's registries of special-purpose addresses, with multicast and reserved space.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    networks(&[
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.0.2.0/24",
        "192.88.99.0/24",
        "192.168.0.0/16",
        "198.18.0.0/15",
        "198.51.100.0/24",
        "203.0.113.0/24",
        "224.0.0.0/3",
        // Azure's host agent, which has a public address that only its own machines reach.
        "168.63.129.16/32",
        // All of IPv6 outside 2000::/3, then what is special within it, tunnels to IPv4 included.
        "::/3",
        "4000::/2",
        "8000::/1",
        "2001::/23",
        "2001:db8::/32",
        "2002::/16",
        "3fff::/20",
    ])
});

#[derive(Clone)]
pub struct AddressRule {
    allowed: Vec<IpNet>,
}

impl AddressRule {
    pub fn allowing(allowed: &[IpNet]) -> Self {
        Self { allowed: allowed.to_vec() }
    }

    pub fn permits(&self, address: IpAddr) -> bool {
        self.lists(address) || !NOT_PUBLIC.iter().any(|network| network.contains(&address.to_canonical()))
    }

    fn lists(&self, address: IpAddr) -> bool {
        self.allowed.iter().any(|network| network.contains(&address.to_canonical()))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("it is not an http or https URL")]
    BadUrl,
    /// One message for both, so that callers cannot map the operator's private names.
    #[error("its host has no public address")]
    NoPublicAddress,
    #[error("it must use https")]
    NeedsTls,
    #[error("it did not answer in time")]
    TimedOut,
    #[error("its reply is broken or larger than {LARGEST_REPLY} bytes")]
    BadReply,
    #[error("the connection failed: {0}")]
    Connection(#[from] std::io::Error),
}

/// With the task that drives its connection.
type Answer = (Response<hyper::body::Incoming>, AbortOnDropHandle<()>);

#[derive(Clone)]
pub struct GuardedClient {
    rule: AddressRule,
    tls: TlsConnector,
}

impl GuardedClient {
    pub fn new(rule: AddressRule, ca_file: Option<&Path>) -> anyhow::Result<Self> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        if let Some(path) = ca_file {
            let extra = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            roots
                .add_parsable_certificates(extra.with_context(|| format!("cannot read {}", path.display()))?);
        }
        let tls =
            rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()?
                .with_root_certificates(roots)
                .with_no_client_auth();
        Ok(Self { rule, tls: Arc::new(tls).into() })
    }

    /// For URLs that the operator wrote.
    pub fn unguarded(&self) -> Self {
        Self { rule: AddressRule::allowing(&networks(&["0.0.0.0/0", "::/0"])), tls: self.tls.clone() }
    }

    /// Whether a host is an address that can never be dialled. A name is judged each time it is resolved.
    pub fn refuses_outright(&self, host: &str) -> bool {
        host.trim_matches(['[', ']']).parse().is_ok_and(|address| !self.rule.permits(address))
    }

    /// For a reply that will be trusted, so plain HTTP goes only to ranges that the operator has allowed.
    pub async fn send(
        &self,
        request: Request<Bytes>,
        deadline: Duration,
    ) -> Result<Response<Bytes>, FetchError> {
        let fetch = async {
            let (response, _connection) = self.dial_and_send(request, false).await?;
            let (head, body) = response.into_parts();
            let body = Limited::new(body, LARGEST_REPLY).collect().await.map_err(|_| FetchError::BadReply)?;
            Ok(Response::from_parts(head, body.to_bytes()))
        };
        tokio::time::timeout(deadline, fetch).await.map_err(|_| FetchError::TimedOut)?
    }

    /// The reply's body is not read.
    pub async fn push(
        &self,
        request: Request<Bytes>,
        deadline: Duration,
    ) -> Result<http::StatusCode, FetchError> {
        let answered = tokio::time::timeout(deadline, self.dial_and_send(request, true)).await;
        Ok(answered.map_err(|_| FetchError::TimedOut)??.0.status())
    }

    async fn dial_and_send(
        &self,
        mut request: Request<Bytes>,
        plain_anywhere: bool,
    ) -> Result<Answer, FetchError> {
        let uri = request.uri().clone();
        let (secure, host) = match (uri.scheme_str(), uri.host()) {
            (Some(scheme @ ("http" | "https")), Some(host)) => (scheme == "https", host),
            _ => return Err(FetchError::BadUrl),
        };
        let name = host.trim_matches(['[', ']']);
        let port = uri.port_u16().unwrap_or(if secure { 443 } else { 80 });
        let resolved = lookup_host((name, port)).await.into_iter().flatten();
        let mut addresses: Vec<SocketAddr> =
            resolved.filter(|address| self.rule.permits(address.ip())).collect();
        if addresses.is_empty() {
            return Err(FetchError::NoPublicAddress);
        }
        addresses.retain(|address| secure || plain_anywhere || self.rule.lists(address.ip()));
        if addresses.is_empty() {
            return Err(FetchError::NeedsTls);
        }

        let authority = uri.port_u16().map_or(host.to_owned(), |port| format!("{host}:{port}"));
        request.headers_mut().insert(header::HOST, authority.try_into().map_err(|_| FetchError::BadUrl)?);
        let query = uri.query().map_or_default(|query| format!("?{query}"));
        *request.uri_mut() = format!("{}{query}", uri.path()).parse().map_err(|_| FetchError::BadUrl)?;
        let stream = TcpStream::connect(&addresses[..]).await?;
        if !secure {
            return exchange(stream, request).await;
        }
        let name = ServerName::try_from(name.to_owned()).map_err(|_| FetchError::BadUrl)?;
        exchange(self.tls.connect(name, stream).await?, request).await
    }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Bytes>,
) -> Result<Answer, FetchError> {
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await;
    let (mut sender, connection) = handshake.map_err(|_| FetchError::BadReply)?;
    let driver = AbortOnDropHandle::new(tokio::spawn(async { _ = connection.await }));
    Ok((sender.send_request(request.map(Full::new)).await.map_err(|_| FetchError::BadReply)?, driver))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permits(rule: &AddressRule, address: &str) -> bool {
        rule.permits(address.parse().unwrap())
    }

    #[test]
    fn only_public_addresses_pass_by_default() {
        let rule = AddressRule::allowing(&[]);
        for address in [
            "0.0.0.0",
            "127.0.0.1",
            "127.255.0.9",
            "10.1.2.3",
            "172.16.0.1",
            "172.31.255.255",
            "192.168.1.1",
            "169.254.169.254",
            "100.100.100.200",
            "168.63.129.16",
            "192.0.0.192",
            "198.19.0.1",
            "224.0.0.1",
            "255.255.255.255",
            "::",
            "::1",
            "::ffff:127.0.0.1",
            "::ffff:10.0.0.1",
            "::10.0.0.1",
            "64:ff9b::a00:1",
            "2002:7f00:1::",
            "2001:0:1::",
            "2001:db8::1",
            "fc00::1",
            "fd00:ec2::254",
            "fe80::1",
            "fec0::1",
            "ff02::1",
        ] {
            assert!(!permits(&rule, address), "{address}");
        }
        for address in
            ["1.1.1.1", "172.32.0.1", "100.128.0.1", "223.255.255.1", "::ffff:8.8.8.8", "2606:4700::1111"]
        {
            assert!(permits(&rule, address), "{address}");
        }
    }

    #[test]
    fn the_operator_may_allow_ranges() {
        let rule = AddressRule::allowing(&networks(&["10.1.0.0/16"]));
        assert!(permits(&rule, "10.1.2.3") && permits(&rule, "::ffff:10.1.2.3"));
        assert!(!permits(&rule, "10.2.0.1"));
    }
}
