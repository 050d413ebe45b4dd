//! What a request's URL names, and which operation it asks for.

use http::Method;

use super::Parameters;
use super::error::{self as errors, Result};
use crate::gateway::Gateway;
use crate::routing::labels_before;
use crate::server::Request;

/// The names that [`check_queue_name`] accepts, for listing.
pub const NAME_PATTERN: &str = "^(?=.{3,63}$)[a-z0-9]+(-[a-z0-9]+)*$";

/// From `ACCOUNT.queue.REGION.domain`, or the same without a region.
pub fn account_in_host<'a>(gateway: &Gateway, request: &'a Request) -> Option<&'a str> {
    let mut labels = labels_before(request.host(), gateway.config.domain.as_ref()?)?.split('.');
    labels.next().filter(|_| labels.next() == Some("queue"))
}

pub struct Address<'a> {
    pub account: &'a str,
    pub is_secondary: bool,
    pub is_path_style: bool,
    /// Empty for the account as a whole.
    pub queue: &'a str,
    /// What follows the queue's name, with its slash.
    rest: &'a str,
}

impl<'a> Address<'a> {
    pub fn of(gateway: &Gateway, request: &'a Request) -> Self {
        Self::within(account_in_host(gateway, request), request)
    }

    pub fn within(in_host: Option<&'a str>, request: &'a Request) -> Self {
        let next_segment = |path: &'a str| {
            let path = path.trim_prefix('/');
            path.split_at(path.find('/').unwrap_or(path.len()))
        };
        let path = request.head.uri.path();
        let (label, path) = in_host.map_or_else(|| next_segment(path), |label| (label, path));
        let (queue, rest) = next_segment(path);
        let account = label.trim_suffix("-secondary");
        Self { account, is_secondary: account != label, is_path_style: in_host.is_none(), queue, rest }
    }

    pub fn message_id(&self) -> Option<&'a str> {
        self.rest.strip_prefix("/messages/").filter(|id| !id.is_empty() && !id.contains('/'))
    }
}

pub fn check_queue_name(name: &str) -> Result<()> {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    if !(3..=63).contains(&name.len()) {
        Err(errors::NAME_LENGTH.because("A queue's name has 3 to 63 characters."))
    } else if !name.split('-').all(is_word) {
        Err(errors::BAD_NAME
            .because("A queue's name has lower-case letters and digits, with single hyphens between them."))
    } else {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    ListQueues,
    GetProperties,
    SetProperties,
    GetStats,
    CreateQueue,
    DeleteQueue,
    GetMetadata,
    SetMetadata,
    GetAcl,
    SetAcl,
    PutMessage,
    GetMessages,
    PeekMessages,
    ClearMessages,
    UpdateMessage,
    DeleteMessage,
}

impl Operation {
    pub fn of(request: &Request, address: &Address, parameters: Parameters) -> Result<Self> {
        use Operation::*;
        let is_peek = parameters.get("peekonly").is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let is_whole = matches!(address.rest, "" | "/");
        let [get, put, post, delete] = match (address.queue, parameters.get("comp")) {
            ("", _) if !is_whole => return Err(errors::BAD_URI.because("The URL names no queue.")),
            ("", Some("list")) => [Some(ListQueues), None, None, None],
            ("", Some("properties")) => [Some(GetProperties), Some(SetProperties), None, None],
            ("", Some("stats")) => [Some(GetStats), None, None, None],
            ("", Some("userdelegationkey")) => {
                return Err(errors::UNSUPPORTED_PARAMETER
                    .because("User delegation keys are not supported. Sign the SAS with an account key."));
            }
            ("", None) => return Err(errors::BAD_URI.because("The URL names no operation.")),
            (_, None) if is_whole => [None, Some(CreateQueue), None, Some(DeleteQueue)],
            (_, Some("metadata")) if is_whole => [Some(GetMetadata), Some(SetMetadata), None, None],
            (_, Some("acl")) if is_whole => [Some(GetAcl), Some(SetAcl), None, None],
            (_, Some(_)) => {
                return Err(parameters
                    .refuse(errors::BAD_PARAMETER, "comp", "it names no operation here")
                    .into());
            }
            // A delete that has lost its message's id must not clear the queue.
            _ if address.rest == "/messages"
                && parameters.0.iter().all(|(name, _)| !name.eq_ignore_ascii_case("popreceipt")) =>
            {
                [
                    Some(if is_peek { PeekMessages } else { GetMessages }),
                    None,
                    Some(PutMessage),
                    Some(ClearMessages),
                ]
            }
            _ if address.message_id().is_some() => [None, Some(UpdateMessage), None, Some(DeleteMessage)],
            _ => {
                return Err(
                    errors::BAD_URI.because("The URL does not name a queue, its messages or one message.")
                );
            }
        };
        let operation = match request.head.method {
            Method::GET => get,
            Method::HEAD => get.filter(|operation| matches!(operation, GetMetadata | GetAcl)),
            Method::PUT => put,
            Method::POST => post,
            Method::DELETE => delete,
            _ => None,
        };
        let operation = operation
            .ok_or_else(|| errors::BAD_METHOD.because("This resource does not take that method."))?;
        if address.is_secondary && (Some(operation) != get || operation == GetMessages) {
            return Err(errors::READ_ONLY.because("The secondary endpoint serves only reads."));
        } else if !address.queue.is_empty() {
            check_queue_name(address.queue)?;
        }
        Ok(operation)
    }

    /// The permission that a queue's SAS needs, if one can grant this.
    pub fn queue_letter(self) -> Option<&'static str> {
        use Operation::*;
        match self {
            GetMetadata | PeekMessages => Some("r"),
            PutMessage => Some("a"),
            UpdateMessage => Some("u"),
            GetMessages | DeleteMessage => Some("p"),
            _ => None,
        }
    }

    /// The resource type that an account's SAS needs, and the permissions of which it needs one.
    pub fn account_letters(self) -> Option<(char, &'static str)> {
        use Operation::*;
        match self {
            ListQueues => Some(('s', "l")),
            GetProperties | GetStats => Some(('s', "r")),
            SetProperties => Some(('s', "w")),
            CreateQueue => Some(('c', "cw")),
            DeleteQueue => Some(('c', "d")),
            GetMetadata => Some(('c', "r")),
            SetMetadata => Some(('c', "w")),
            ClearMessages => Some(('o', "d")),
            other => Some(('o', other.queue_letter()?)),
        }
    }
}
