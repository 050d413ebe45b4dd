//! The errors of both protocols, and which one each failure becomes.

use http::StatusCode;
use postern_engine::{Error, Refusal};

use super::Family;
use crate::failure::{Code, Failure, Fault, ProtocolError};
use crate::metrics::Outcome;
use crate::server::{Body, Request, Response, no_content};

pub type Result<T, E = Fault<AlibabaError>> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug)]
pub struct Alibaba;
pub type Kind = Code<Alibaba>;
pub type AlibabaError = ProtocolError<Alibaba>;

const fn code(status: u16, name: &'static str) -> Kind {
    Code::new(status, name, Alibaba)
}

pub const BAD_QUERY: Kind = code(400, "InvalidQueryString");
pub const BAD_URL: Kind = code(400, "InvalidRequestURL");
pub const BAD_RECEIPT: Kind = code(400, "ReceiptHandleError");
pub const NO_RECEIPT: Kind = code(400, "MissingReceiptHandle");
pub const NO_VISIBILITY: Kind = code(400, "MissingVisibilityTimeout");
pub const NO_AUTHORIZATION: Kind = code(400, "MissingAuthorizationHeader");
pub const BAD_AUTHORIZATION: Kind = code(400, "InvalidAuthorizationHeader");
pub const NO_DATE: Kind = code(400, "MissingDateHeader");
pub const BAD_DATE: Kind = code(400, "InvalidDateHeader");
pub const NO_VERSION: Kind = code(400, "MissingVersionHeader");
pub const BAD_DIGEST: Kind = code(400, "InvalidDigest");
pub const BAD_NAME: Kind = code(400, "InvalidQueueName");
pub const NAME_LENGTH: Kind = code(400, "QueueNameLengthError");
pub const BAD_SIGNATURE: Kind = code(403, "SignatureDoesNotMatch");
pub const NO_MESSAGE: Kind = code(404, "MessageNotExist");
pub const TIME_EXPIRED: Kind = code(408, "TimeExpired");
pub const QUEUE_EXISTS: Kind = code(409, "QueueAlreadyExist");
pub const BAD_TOPIC_NAME: Kind = code(400, "TopicNameInvalid");
pub const TOPIC_NAME_LENGTH: Kind = code(400, "TopicNameLengthError");
pub const TOPIC_EXISTS: Kind = code(409, "TopicAlreadyExist");
pub const BAD_SUBSCRIPTION_NAME: Kind = code(400, "SubscriptionNameInvalid");
pub const SUBSCRIPTION_NAME_LENGTH: Kind = code(400, "SubscriptionNameLengthError");
pub const SUBSCRIPTION_EXISTS: Kind = code(409, "SubscriptionAlreadyExist");
pub const BAD_ENDPOINT: Kind = code(400, "EndpointInvalid");
pub const NO_INSTANCE: Kind = code(404, "InstanceNotExist");
const INVALID: Kind = code(400, "InvalidArgument");

pub fn invalid(message: impl Into<String>) -> AlibabaError {
    INVALID.error(message)
}

pub fn malformed(clause: String) -> AlibabaError {
    code(400, "MalformedXML").error(format!("The XML is not valid: {clause}."))
}

fn kind_of(failure: &Failure, body: &Body) -> Kind {
    match failure {
        Failure::UnknownKey | Failure::ExpiredSession => code(403, "InvalidAccessKeyId"),
        Failure::Suspended | Failure::Denied(_) => code(403, "AccessDenied"),
        Failure::Throttled(_) | Failure::Engine(Error::Overloaded) => code(429, "TooManyRequests"),
        Failure::OverQuota { .. }
        | Failure::Engine(Error::TooMany(..) | Error::Limit(..) | Error::InFlightLimit(_)) => {
            code(403, "QuotaExceeded")
        }
        Failure::BodyTooLarge(_) if body.exceeds_hard_cap() => code(413, INVALID.name),
        Failure::BodyTooLarge(_) => INVALID,
        Failure::BodyIncomplete => code(408, "RequestTimeout"),
        Failure::WrongRegion(_) => BAD_URL,
        Failure::Engine(Error::Missing(missing)) => code(
            404,
            match *missing {
                postern_engine::Kind::QUEUE => "QueueNotExist",
                postern_engine::Kind::TOPIC | postern_engine::Kind::STREAM => "TopicNotExist",
                postern_engine::Kind::OUTBOX => "SubscriptionNotExist",
                _ => "GroupNotExist",
            },
        ),
        Failure::Engine(error) if error.is_fault() => code(500, "InternalError"),
        Failure::Engine(_) => INVALID,
    }
}

pub fn from_fault(fault: Fault<AlibabaError>, request: &Request, body: &Body) -> AlibabaError {
    match fault {
        Fault::Protocol(error) => error,
        Fault::Common(failure) => kind_of(&failure, body).error(failure.report(request)),
    }
}

/// An empty receive looks like an error, and is none.
pub fn no_message(family: &Family, request: &Request) -> Response {
    _ = request.trace.outcome.set(Outcome::Ok);
    NO_MESSAGE.error("Message not exist.").render(family, request)
}

pub fn refused(refusal: Refusal) -> AlibabaError {
    match refusal {
        Refusal::BadReceipt => {
            BAD_RECEIPT.error("The receipt handle was not issued for this queue or group.")
        }
        _ => NO_MESSAGE.error("The receipt handle has expired or been used, or its message is gone."),
    }
}

/// The reply to a batch of receipts, which lists only those that failed.
pub fn settled(family: &Family, receipts: &[&str], results: Vec<Result<(), Refusal>>) -> Response {
    let mut failures = receipts
        .iter()
        .zip(results)
        .filter_map(|(receipt, result)| Some((receipt, refused(result.err()?))))
        .peekable();
    if failures.peek().is_none() {
        return no_content(StatusCode::NO_CONTENT);
    }
    family.reply(StatusCode::NOT_FOUND, "Errors", |xml| {
        for (receipt, error) in failures {
            xml.element("Error", |xml| {
                xml.text("ErrorCode", error.code.name)
                    .text("ErrorMessage", &error.message)
                    .present("ReceiptHandle", receipt);
            });
        }
    })
}

impl AlibabaError {
    pub fn render(&self, family: &Family, request: &Request) -> Response {
        family.reply(self.code.status, "Error", |xml| {
            xml.text("Code", self.code.name)
                .text("Message", &self.message)
                .value("RequestId", request.id)
                .text("HostId", &request.base_url());
        })
    }
}
