//! The errors of Amazon's services, and which one each failure becomes.

use postern_engine::Error;

use crate::failure::{Code, Failure, Fault, ProtocolError};
use crate::server::{Body, Request};

pub type Result<T, E = Fault<AwsError>> = std::result::Result<T, E>;

/// JSON's `__type`, from which SDKs pick the exception's class. They show the application the code's name,
/// which is the Query protocol's, in both protocols.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape(pub &'static str);
pub type Kind = Code<Shape>;
pub type AwsError = ProtocolError<Shape>;

macro_rules! kinds {
    ($($namespace:literal { $($name:ident: $status:literal, $shape:literal, $code:literal;)* })*) => {
        $($(pub const $name: Kind = Code::new($status, $code, Shape(concat!($namespace, "#", $shape)));)*)*
    };
}

kinds! {
    "com.amazon.coral.service" {
        INVALID_PARAMETER: 400, "InvalidParameterValueException", "InvalidParameterValue";
        MISSING_PARAMETER: 400, "MissingRequiredParameterException", "MissingParameter";
        MALFORMED_INPUT: 400, "SerializationException", "MalformedInput";
        MALFORMED_QUERY: 400, "MalformedQueryString", "MalformedQueryString";
        UNKNOWN_ACTION: 400, "UnknownOperationException", "InvalidAction";
        NO_OPERATION: 404, "UnknownOperationException", "UnknownOperationException";
        TOO_LARGE: 413, "RequestEntityTooLargeException", "RequestEntityTooLarge";
        TIMED_OUT: 408, "RequestTimeoutException", "RequestTimeout";
        UNSIGNED: 403, "MissingAuthenticationTokenException", "MissingAuthenticationToken";
        INCOMPLETE_SIGNATURE: 400, "IncompleteSignatureException", "IncompleteSignature";
        BAD_SIGNATURE: 403, "InvalidSignatureException", "SignatureDoesNotMatch";
        UNKNOWN_KEY: 403, "UnrecognizedClientException", "InvalidClientTokenId";
        EXPIRED_SESSION: 403, "ExpiredTokenException", "ExpiredToken";
        DENIED: 403, "AccessDeniedException", "AccessDenied";
        INTERNAL: 500, "InternalFailure", "InternalFailure";
        UNAVAILABLE: 503, "ServiceUnavailableException", "ServiceUnavailable";
    }
    "com.amazonaws.sqs" {
        NO_SUCH_QUEUE: 400, "QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue";
        QUEUE_EXISTS: 400, "QueueNameExists", "QueueAlreadyExists";
        DELETED_RECENTLY: 400, "QueueDeletedRecently", "AWS.SimpleQueueService.QueueDeletedRecently";
        INVALID_ATTRIBUTE_NAME: 400, "InvalidAttributeName", "InvalidAttributeName";
        INVALID_ATTRIBUTE_VALUE: 400, "InvalidAttributeValue", "InvalidAttributeValue";
        INVALID_CONTENTS: 400, "InvalidMessageContents", "InvalidMessageContents";
        INVALID_RECEIPT: 404, "ReceiptHandleIsInvalid", "ReceiptHandleIsInvalid";
        EMPTY_BATCH: 400, "EmptyBatchRequest", "AWS.SimpleQueueService.EmptyBatchRequest";
        TOO_MANY_ENTRIES: 400, "TooManyEntriesInBatchRequest", "AWS.SimpleQueueService.TooManyEntriesInBatchRequest";
        REPEATED_ENTRY_ID: 400, "BatchEntryIdsNotDistinct", "AWS.SimpleQueueService.BatchEntryIdsNotDistinct";
        INVALID_ENTRY_ID: 400, "InvalidBatchEntryId", "AWS.SimpleQueueService.InvalidBatchEntryId";
        BATCH_TOO_LONG: 400, "BatchRequestTooLong", "AWS.SimpleQueueService.BatchRequestTooLong";
        PURGE_IN_PROGRESS: 403, "PurgeQueueInProgress", "AWS.SimpleQueueService.PurgeQueueInProgress";
        OVER_LIMIT: 403, "OverLimit", "OverLimit";
        THROTTLED: 403, "RequestThrottled", "RequestThrottled";
        NOT_FOUND: 404, "ResourceNotFoundException", "ResourceNotFoundException";
    }
    "com.amazonaws.sns" {
        SNS_INVALID_PARAMETER: 400, "InvalidParameterException", "InvalidParameter";
        SNS_BAD_VALUE: 400, "InvalidParameterValueException", "ParameterValueInvalid";
        SNS_EMPTY_BATCH: 400, "EmptyBatchRequestException", "EmptyBatchRequest";
        SNS_TOO_MANY_ENTRIES: 400, "TooManyEntriesInBatchRequestException", "TooManyEntriesInBatchRequest";
        SNS_REPEATED_ENTRY_ID: 400, "BatchEntryIdsNotDistinctException", "BatchEntryIdsNotDistinct";
        SNS_INVALID_ENTRY_ID: 400, "InvalidBatchEntryIdException", "InvalidBatchEntryId";
        SNS_BATCH_TOO_LONG: 400, "BatchRequestTooLongException", "BatchRequestTooLong";
        SNS_TAG_LIMIT: 400, "TagLimitExceededException", "TagLimitExceeded";
        SNS_THROTTLED: 400, "ThrottlingException", "Throttling";
        SNS_DENIED: 403, "AuthorizationErrorException", "AuthorizationError";
        SNS_TOPIC_LIMIT: 403, "TopicLimitExceededException", "TopicLimitExceeded";
        SNS_SUBSCRIPTION_LIMIT: 403, "SubscriptionLimitExceededException", "SubscriptionLimitExceeded";
        SNS_NOT_FOUND: 404, "NotFoundException", "NotFound";
        SNS_NO_RESOURCE: 404, "ResourceNotFoundException", "ResourceNotFound";
        SNS_INTERNAL: 500, "InternalErrorException", "InternalError";
    }
    "com.amazonaws.sts" {
        VALIDATION: 400, "ValidationError", "ValidationError";
        INVALID_IDENTITY_TOKEN: 400, "InvalidIdentityTokenException", "InvalidIdentityToken";
        EXPIRED_IDENTITY_TOKEN: 400, "ExpiredTokenException", "ExpiredTokenException";
        ISSUER_UNREACHABLE: 400, "IDPCommunicationErrorException", "IDPCommunicationError";
    }
}

pub fn from_failure(failure: &Failure, request: &Request, body: &Body) -> AwsError {
    let kind = match failure {
        Failure::UnknownKey => UNKNOWN_KEY,
        Failure::ExpiredSession => EXPIRED_SESSION,
        Failure::Suspended | Failure::Denied(_) => DENIED,
        Failure::Throttled(_) => THROTTLED,
        Failure::OverQuota { .. } => OVER_LIMIT,
        Failure::BodyTooLarge(_) if body.exceeds_hard_cap() => TOO_LARGE,
        Failure::BodyTooLarge(_) => INVALID_PARAMETER,
        Failure::BodyIncomplete => TIMED_OUT,
        Failure::WrongRegion(_) => BAD_SIGNATURE,
        Failure::Engine(error) => match error {
            Error::Unavailable(_) | Error::Aborted(_) | Error::Misconfigured(_) | Error::Stale => UNAVAILABLE,
            Error::OutcomeUnknown(_) => INTERNAL,
            Error::Overloaded => THROTTLED,
            Error::Missing(postern_engine::Kind::TOPIC) => return NOT_FOUND.error("Topic does not exist"),
            Error::Missing(postern_engine::Kind::OUTBOX) => {
                return NOT_FOUND.error("Subscription does not exist");
            }
            Error::Missing(_) => return NO_SUCH_QUEUE.error("The specified queue does not exist."),
            Error::NameDeletedRecently => {
                return DELETED_RECENTLY.error(
                    "Wait 60 seconds after deleting a queue before you create another with its name.",
                );
            }
            Error::PurgedRecently => {
                return PURGE_IN_PROGRESS
                    .error("Only one PurgeQueue call is allowed on a queue every 60 seconds.");
            }
            Error::TooMany(..) | Error::Limit(..) | Error::InFlightLimit(_) => OVER_LIMIT,
            Error::NotFound(_) => NOT_FOUND,
            Error::Conflict(_) | Error::Invalid(_) | Error::InField(..) => INVALID_PARAMETER,
        },
    };
    kind.error(failure.report(request))
}
