//! Amazon's protocols: SQS, SNS, and as much of STS as its clients need.

mod attribute;
mod batch;
mod error;
mod json;
mod message_attributes;
mod parameter;
mod permissions;
mod query;
mod sigv4;
pub mod sns;
mod sqs;
mod sts;
mod wire;

use http::Method;
pub use message_attributes::attribute_from_text;
pub use parameter::{is_plain_name, is_token};
pub use sigv4::{SigningKeys, fuzz_signature};
pub use sqs::{ORDERED_SUFFIX, check_dead_letter_target, drop_contradicted_notes, is_queue_name};

use self::error::{self as errors, Result};
use self::sigv4::Signature;
use self::wire::{Input, Wire};
use crate::call::Call;
use crate::failure::Fault;
use crate::gateway::Gateway;
use crate::server::{Body, Request, Response};

/// A message of 1 MiB can grow sixfold when it is escaped.
const LARGEST_BODY: usize = 8 << 20;
const LARGEST_UNSIGNED_BODY: usize = 64 << 10;

pub async fn handle(gateway: &Gateway, request: &Request, body: &mut Body) -> Response {
    let mut wire = Wire::of(request);
    let mut response = match serve(gateway, request, body, &mut wire).await {
        Ok(response) => response,
        Err(fault) => {
            let (mut error, failure) = match fault {
                Fault::Protocol(error) => (error, None),
                Fault::Common(failure) => (errors::from_failure(&failure, request, body), Some(failure)),
            };
            if wire.service.name == sns::SERVICE.name {
                error.code = sns::translate(error.code, failure.as_ref());
            }
            wire.error(error)
        }
    };
    _ = request.trace.protocol.set(wire.service.name);
    response.headers_mut().insert("x-amzn-requestid", request.id_header());
    response
}

async fn serve(gateway: &Gateway, request: &Request, body: &mut Body, wire: &mut Wire) -> Result<Response> {
    if !matches!(request.head.method, Method::GET | Method::POST) {
        return Err(errors::NO_OPERATION.because(""));
    }
    let query = request.head.uri.query().unwrap_or("");
    let query =
        crate::form::parse(query.as_bytes()).map_err(|reason| errors::MALFORMED_QUERY.because(reason))?;
    let Some(signature) = Signature::find(request, &query)? else {
        let body = body.load(LARGEST_UNSIGNED_BODY, &[&gateway.unsigned_body_budget]).await?;
        return Box::pin(serve_unsigned(gateway, request, &query, &body.bytes, wire)).await;
    };
    wire.service = match signature.service() {
        "sqs" => &sqs::SERVICE,
        "sns" => &sns::SERVICE,
        "sts" => &sts::SERVICE,
        other => {
            return Err(errors::BAD_SIGNATURE.because(format!(
                "The service '{other:.32}' is not served here. The services are: sqs, sns, sts."
            )));
        }
    };

    // The body is kept only for a key that exists.
    let principal = gateway.credential_holder(signature.key_id(), signature.session_token()).await?;
    let body = body.load(LARGEST_BODY, &gateway.body_budgets(&principal.tenant)).await?;
    signature.verify(request, &query, &body.bytes, &principal)?;

    let is_sts = wire.service.name == sts::SERVICE.name;
    // SDKs may sign STS calls for us-east-1 whichever region they are set to.
    let region = gateway.route(request, Some(signature.region()));
    let region =
        region.or_else(|refusal| if is_sts { gateway.route(request, None) } else { Err(refusal) })?;
    let call = Call::admit(gateway, region, request, principal)?;
    let input = Input::read(request, &query, &body.bytes, wire)?;
    match wire.service.name {
        "sqs" => sqs::serve(&call, input, wire).await,
        "sns" => Box::pin(sns::serve(&call, input, wire)).await,
        _ => Box::pin(sts::serve(&call, input, wire)).await,
    }
}

/// The few actions that need no signature name their service only by their own names.
async fn serve_unsigned(
    gateway: &Gateway,
    request: &Request,
    query: &crate::form::Pairs<'_>,
    body: &[u8],
    wire: &mut Wire,
) -> Result<Response> {
    let assumed = std::mem::replace(&mut wire.service, &sts::SERVICE);
    match Input::read(request, query, body, wire) {
        Ok(input) if input.action == sts::ASSUME_ROLE => {
            sts::assume_role(gateway, request, input.members.decode()?, wire).await
        }
        Ok(input) if sns::UNSIGNED_ACTIONS.contains(&&*input.action) => {
            wire.service = &sns::SERVICE;
            sns::serve_unsigned(gateway, input, wire).await
        }
        _ => {
            wire.service = assumed;
            Err(errors::UNSIGNED.because("The request must be signed with an access key."))
        }
    }
}

pub fn fuzz_query(pairs: &crate::form::Pairs) -> bool {
    [&sqs::SERVICE, &sns::SERVICE]
        .map(|service| query::decode(pairs.iter().cloned(), service.members).is_ok())
        .contains(&true)
}
