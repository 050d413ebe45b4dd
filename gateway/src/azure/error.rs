//! Azure's errors, and which one each failure becomes.

use http::header::WWW_AUTHENTICATE;
use http::{HeaderValue, StatusCode};
use postern_engine::Error;

use super::reply;
use crate::failure::{Code, Failure, Fault, ProtocolError};
use crate::server::{Request, Response};

pub type Result<T> = std::result::Result<T, Fault<AzureError>>;

#[derive(Clone, Copy, Debug)]
pub struct Azure;
pub type Kind = Code<Azure>;
pub type AzureError = ProtocolError<Azure>;

const fn code(status: u16, name: &'static str) -> Kind {
    Code::new(status, name, Azure)
}

pub const BAD_PARAMETER: Kind = code(400, "InvalidQueryParameterValue");
pub const OUT_OF_RANGE: Kind = code(400, "OutOfRangeQueryParameterValue");
pub const MISSING_PARAMETER: Kind = code(400, "MissingRequiredQueryParameter");
pub const UNSUPPORTED_PARAMETER: Kind = code(400, "UnsupportedQueryParameter");
pub const BAD_HEADER: Kind = code(400, "InvalidHeaderValue");
pub const MISSING_HEADER: Kind = code(400, "MissingRequiredHeader");
pub const BAD_URI: Kind = code(400, "InvalidUri");
pub const NAME_LENGTH: Kind = code(400, "OutOfRangeInput");
pub const BAD_NAME: Kind = code(400, "InvalidResourceName");
pub const BAD_MARKER: Kind = code(400, "InvalidMarker");
pub const BAD_NODE: Kind = code(400, "InvalidXmlNodeValue");
pub const MISSING_NODE: Kind = code(400, "MissingRequiredXmlNode");
pub const BAD_METADATA: Kind = code(400, "InvalidMetadata");
pub const EMPTY_METADATA_KEY: Kind = code(400, "EmptyMetadataKey");
pub const METADATA_TOO_LARGE: Kind = code(400, "MetadataTooLarge");
pub const BAD_AUTHORIZATION: Kind = code(400, "InvalidAuthenticationInfo");
pub const BAD_TOKEN: Kind = code(401, "InvalidAuthenticationInfo");
pub const NO_CREDENTIAL: Kind = code(401, "NoAuthenticationInformation");
pub const AUTHENTICATION_FAILED: Kind = code(403, "AuthenticationFailed");
pub const NO_PERMISSION: Kind = code(403, "AuthorizationPermissionMismatch");
pub const WRONG_SERVICE: Kind = code(403, "AuthorizationServiceMismatch");
pub const WRONG_RESOURCE_TYPE: Kind = code(403, "AuthorizationResourceTypeMismatch");
pub const WRONG_PROTOCOL: Kind = code(403, "AuthorizationProtocolMismatch");
pub const WRONG_ADDRESS: Kind = code(403, "AuthorizationSourceIPMismatch");
pub const NOT_GRANTABLE: Kind = code(403, "AuthorizationFailure");
pub const READ_ONLY: Kind = code(403, "InsufficientAccountPermissions");
pub const PREFLIGHT_FAILED: Kind = code(403, "CorsPreflightFailure");
pub const NO_MESSAGE: Kind = code(404, "MessageNotFound");
pub const BAD_METHOD: Kind = code(405, "UnsupportedHttpVerb");
pub const QUEUE_EXISTS: Kind = code(409, "QueueAlreadyExists");
const TOO_LARGE: Kind = code(413, "RequestBodyTooLarge");

pub fn malformed(clause: String) -> AzureError {
    code(400, "InvalidXmlDocument").error(format!("The XML is not valid: {clause}.")).with("Reason", clause)
}

pub fn too_large(limit: usize) -> AzureError {
    TOO_LARGE
        .error("The request body is too large and exceeds the maximum permissible limit.")
        .with("MaxLimit", limit)
}

pub fn unauthenticated(detail: &str) -> Fault<AzureError> {
    AUTHENTICATION_FAILED
        .error(format!("Server failed to authenticate the request. {detail}"))
        .with("AuthenticationErrorDetail", detail)
        .into()
}

fn from_failure(failure: Failure, request: &Request) -> AzureError {
    let kind = match &failure {
        Failure::UnknownKey | Failure::ExpiredSession => AUTHENTICATION_FAILED,
        Failure::Suspended => code(403, "AccountIsDisabled"),
        Failure::Denied(_) => NO_PERMISSION,
        // SDKs do not retry 429.
        Failure::Throttled(_) | Failure::Engine(Error::Overloaded) => code(503, "ServerBusy"),
        Failure::OverQuota { .. } | Failure::Engine(Error::TooMany(..) | Error::InFlightLimit(_)) => {
            code(403, "QuotaExceeded")
        }
        Failure::BodyTooLarge(limit) => return too_large(*limit),
        Failure::BodyIncomplete => code(408, "OperationTimedOut"),
        Failure::WrongRegion(_) => BAD_URI,
        Failure::Engine(Error::Missing(_)) => code(404, "QueueNotFound"),
        Failure::Engine(error) if error.is_fault() => code(500, "InternalError"),
        Failure::Engine(_) => code(400, "InvalidInput"),
    };
    kind.error(failure.report(request))
}

pub fn render(fault: Fault<AzureError>, request: &Request) -> Response {
    let AzureError { code: Code { status, name: code, .. }, message, details } = match fault {
        Fault::Protocol(error) => error,
        Fault::Common(failure) => from_failure(failure, request),
    };
    let mut response = reply(status, "Error", |xml| {
        xml.text("Code", code).text(
            "Message",
            &format!("{message}\nRequestId:{}\nTime:{:.7}", request.id, jiff::Timestamp::now()),
        );
        details.iter().for_each(|(name, value)| _ = xml.text(name, value));
    });
    response.headers_mut().insert("x-ms-error-code", HeaderValue::from_static(code));
    if status == StatusCode::UNAUTHORIZED {
        // SDKs take a tenant from the first segment of this path, and fail without one.
        let challenge = format!(
            "Bearer authorization_uri={}/common/oauth2/authorize resource_id=https://storage.azure.com",
            request.base_url()
        );
        response
            .headers_mut()
            .extend(HeaderValue::try_from(challenge).map(|challenge| (WWW_AUTHENTICATE, challenge)));
    }
    response
}
