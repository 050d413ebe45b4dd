//! Alibaba Cloud's two protocols, MNS and RocketMQ's HTTP one, which share a signature and a form of error.

mod error;
mod input;
pub mod mns;
mod rocketmq;
mod signature;

use http::{HeaderValue, StatusCode};
pub use signature::fuzz_signature;

use self::error::{self as errors, Result};
use self::input::Input;
use self::signature::Signature;
use crate::call::Call;
use crate::gateway::Gateway;
use crate::server::{Body, Request, Response, respond};
use crate::xml::Xml;

const VERSION: &str = "2015-06-06";

/// What the protocols spell differently.
pub struct Family {
    name: &'static str,
    /// The first is HMAC-SHA1, and any others are version 4.
    schemes: &'static [&'static str],
    header_prefix: &'static str,
    version_header: &'static str,
    date_header: &'static str,
    request_id_header: &'static str,
    /// With a trailing slash, the Java SDKs cannot read errors.
    namespace: &'static str,
    /// Room for the largest message, which can grow sixfold when it is escaped.
    largest_body: usize,
}

static MNS: Family = Family {
    name: "mns",
    schemes: &["MNS", "MNS4-HMAC-SHA256", "APSARA-MNS4-HMAC-SHA256"],
    header_prefix: "x-mns-",
    version_header: "x-mns-version",
    date_header: "x-mns-date",
    request_id_header: "x-mns-request-id",
    namespace: r#" xmlns="http://mns.aliyuncs.com/doc/v1""#,
    largest_body: 2 << 20,
};

static ROCKETMQ: Family = Family {
    name: "rocketmq",
    schemes: &["MQ"],
    header_prefix: "x-mq-",
    version_header: "x-mq-version",
    date_header: "x-mq-date",
    request_id_header: "x-mq-request-id",
    namespace: r#" xmlns="http://mq.aliyuncs.com/doc/v1""#,
    largest_body: 25 << 20,
};

impl Family {
    /// `scheme` is the first word of the Authorization header.
    pub fn of(request: &Request, scheme: &str) -> Option<&'static Self> {
        let by_scheme = [&MNS, &ROCKETMQ].into_iter().find(|family| family.schemes.contains(&scheme));
        by_scheme.or_else(|| {
            [&MNS, &ROCKETMQ]
                .into_iter()
                .find(|family| request.head.headers.contains_key(family.version_header))
        })
    }

    pub async fn handle(&'static self, gateway: &Gateway, request: &Request, body: &mut Body) -> Response {
        _ = request.trace.protocol.set(self.name);
        let mut response = match self.serve(gateway, request, body).await {
            Ok(response) => response,
            Err(fault) => errors::from_fault(fault, request, body).render(self, request),
        };
        response.headers_mut().insert(self.request_id_header, request.id_header());
        response.headers_mut().insert(self.version_header, HeaderValue::from_static(VERSION));
        response
    }

    async fn serve(&'static self, gateway: &Gateway, request: &Request, body: &mut Body) -> Result<Response> {
        let query = crate::form::parse(request.head.uri.query().unwrap_or("").as_bytes());
        let query = query.map_err(|reason| errors::BAD_QUERY.because(reason))?;
        let signature = Signature::find(request, self)?;
        let principal = gateway.credential_holder(signature.key_id, request.header("security-token")).await?;
        signature.verify(request, &query, principal.secret()?)?;
        let call = Call::admit(gateway, gateway.route(request, None)?, request, principal)?;
        let body = body.load(self.largest_body, &call.body_budgets()).await?;
        signature::check_digest(request, &body.bytes)?;
        let (input, path) = (Input { query: &query, body: &body.bytes }, signature::path(&request.head));
        match self.name == MNS.name {
            true => Box::pin(mns::serve(&call, path, input)).await,
            false => Box::pin(rocketmq::serve(&call, path, input)).await,
        }
    }

    fn reply(&self, status: StatusCode, root: &str, children: impl FnOnce(&mut Xml)) -> Response {
        respond(status, "text/xml;charset=utf-8", Xml::document(root, self.namespace, children))
    }
}

fn digest(body: &postern_engine::Body) -> String {
    hex::encode_upper(body.md5())
}
