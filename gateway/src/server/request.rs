//! A request's head, with who sent it and to which name.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use http::header::{AsHeaderName, CONTENT_TYPE, HOST};
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use http_body_util::Full;
use ipnet::IpNet;
use jiff::Timestamp;
use jiff::fmt::rfc2822;
use uuid::Uuid;

use crate::identity::Tenant;
use crate::metrics::Trace;

pub type Response = http::Response<Full<Bytes>>;

pub fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn no_content(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub fn http_date(unix_seconds: i64) -> String {
    let time = Timestamp::from_second(unix_seconds).unwrap_or(Timestamp::MAX);
    rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&time).unwrap_or_default()
}

pub fn parse_http_date(text: &str) -> Option<Timestamp> {
    rfc2822::DateTimeParser::new().parse_timestamp(text).ok()
}

pub struct Request {
    pub id: Uuid,
    pub head: Parts,
    pub client: IpAddr,
    /// Whether the client used TLS, to this gateway or to a trusted proxy.
    pub secure: bool,
    pub listener_region: Option<Arc<str>>,
    /// The caller's account, once its credential has been checked.
    pub tenant: OnceLock<Arc<Tenant>>,
    pub trace: Trace,
    via_proxy: bool,
    /// The first bytes of an HTTP/1 request, as they arrived.
    pub(super) raw_start: Vec<u8>,
}

impl Request {
    pub fn new(
        head: Parts,
        peer: IpAddr,
        tls: bool,
        listener_region: Option<Arc<str>>,
        proxies: &[IpNet],
    ) -> Self {
        let is_proxy = |address: IpAddr| proxies.iter().any(|network| network.contains(&address));
        let mut client = peer.to_canonical();
        let via_proxy = is_proxy(client);
        if via_proxy {
            // Each proxy appends its own peer, so only what follows the last stranger can be believed.
            let lines = head.headers.get_all("x-forwarded-for").into_iter().rev();
            for hop in lines.flat_map(|line| line.to_str().unwrap_or("").rsplit(',')).map(str::trim) {
                let with_port = || hop.parse().map(|address: std::net::SocketAddr| address.ip());
                let Ok(address) = hop.parse().or_else(|_| with_port()) else { break };
                client = address.to_canonical();
                if !is_proxy(client) {
                    break;
                }
            }
        }
        let mut request = Self {
            id: Uuid::new_v4(),
            head,
            client,
            secure: tls,
            listener_region,
            via_proxy,
            tenant: OnceLock::new(),
            trace: Trace::default(),
            raw_start: Vec::new(),
        };
        request.secure =
            request.forwarded("x-forwarded-proto").map_or(tls, |scheme| scheme.eq_ignore_ascii_case("https"));
        request
    }

    #[cfg(test)]
    pub fn for_test(builder: http::request::Builder) -> Self {
        Self::new(builder.body(()).unwrap().into_parts().0, [127, 0, 0, 1].into(), false, None, &[])
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    /// The last value, which is the one that the nearest proxy wrote.
    fn forwarded(&self, name: &'static str) -> Option<&str> {
        let line = self.via_proxy.then(|| self.head.headers.get_all(name).into_iter().next_back())??;
        line.to_str().ok()?.rsplit(',').next().map(str::trim)
    }

    /// As the client wrote it, with any port.
    pub fn host(&self) -> &str {
        let authority = || self.head.uri.authority().map(|authority| authority.as_str());
        self.forwarded("x-forwarded-host").or_else(|| self.header(HOST)).or_else(authority).unwrap_or("")
    }

    /// Only such a host is safe to write into a URL.
    pub fn has_valid_host(&self) -> bool {
        let host = self.host();
        (1..=261).contains(&host.len())
            && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte))
    }

    pub fn base_url(&self) -> String {
        format!("{}://{}", if self.secure { "https" } else { "http" }, self.host())
    }

    pub fn id_header(&self) -> HeaderValue {
        HeaderValue::from_str(self.id.hyphenated().encode_lower(&mut Uuid::encode_buffer()))
            .expect("hex digits")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from(peer: &str, forwarded_for: &str) -> Request {
        let request = http::Request::get("/")
            .header("host", "inner")
            .header("x-forwarded-for", forwarded_for)
            .header("x-forwarded-proto", "https")
            .header("x-forwarded-host", "outer");
        let (head, ()) = request.body(()).unwrap().into_parts();
        Request::new(head, peer.parse().unwrap(), false, None, &["10.0.0.0/8".parse().unwrap()])
    }

    #[test]
    fn forwarded_headers_count_only_from_trusted_proxies() {
        let direct = from("203.0.113.9", "198.51.100.1");
        assert_eq!(
            (direct.client.to_string(), direct.base_url()),
            ("203.0.113.9".into(), "http://inner".into())
        );
        let proxied = from("10.0.0.1", "192.0.2.66, 198.51.100.1, 10.0.0.2");
        assert_eq!(
            (proxied.client.to_string(), proxied.base_url()),
            ("198.51.100.1".into(), "https://outer".into())
        );
    }
}
