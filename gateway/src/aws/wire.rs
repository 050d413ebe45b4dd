//! The two wire formats. Both decode to the same request types and encode the same replies.

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::error::{self as errors, AwsError, Result};
use super::query::{self, Member};
use super::{json, sqs};
use crate::form::{self, Pairs};
use crate::server::{Request, Response, respond};
use crate::xml::Xml;

const JSON_TYPE: &str = "application/x-amz-json-1.0";
const FORM_TYPE: &str = "application/x-www-form-urlencoded";
const TARGET: &str = "x-amz-target";

pub struct Service {
    pub name: &'static str,
    /// The attribute that declares it, with a leading space.
    pub xml_namespace: &'static str,
    /// What `X-Amz-Target` starts with, if the service speaks JSON.
    pub json_target: Option<&'static str>,
    pub members: &'static [Member],
}

/// How to answer a request.
pub struct Wire {
    pub service: &'static Service,
    is_json: bool,
    request_id: Uuid,
}

pub struct Input<'a> {
    pub action: std::borrow::Cow<'a, str>,
    pub members: Members<'a>,
}

pub enum Members<'a> {
    Json(&'a [u8]),
    Query(Map<String, Value>),
}

impl<'a> Input<'a> {
    pub fn read(request: &'a Request, query: &Pairs, body: &'a [u8], wire: &Wire) -> Result<Self> {
        let content_type =
            request.header(CONTENT_TYPE).and_then(|value| value.split(';').next()).unwrap_or("").trim();
        if wire.is_json {
            if !content_type.eq_ignore_ascii_case(JSON_TYPE) || request.head.method != Method::POST {
                return Err(errors::NO_OPERATION.because(""));
            }
            let target = request.header(TARGET).unwrap_or("");
            let action = wire.service.json_target.and_then(|prefix| target.strip_prefix(prefix));
            return Ok(Self {
                action: action.ok_or_else(|| unknown_action(target))?.into(),
                members: Members::Json(body),
            });
        }
        let form = if content_type.eq_ignore_ascii_case(FORM_TYPE) { body } else { &[] };
        let form = form::parse(form).map_err(|reason| errors::MALFORMED_QUERY.because(reason))?;
        let pairs = form.into_iter().chain(query.iter().cloned());
        let mut members = query::decode(pairs, wire.service.members)?;
        let Some(Value::String(action)) = members.swap_remove("Action") else {
            return Err(errors::NO_OPERATION.because(""));
        };
        Ok(Self { action: action.into(), members: Members::Query(members) })
    }
}

impl Members<'_> {
    pub fn decode<T: DeserializeOwned>(self) -> Result<T> {
        let decoded = match self {
            Self::Json(body) => json::decode(body),
            Self::Query(members) => T::deserialize(members).map_err(|error| error.to_string()),
        };
        decoded.map_err(|reason| errors::MALFORMED_INPUT.because(format!("{reason:.300}")))
    }
}

/// Decodes the named action's input, runs it, and encodes its output.
macro_rules! actions {
    ($call:ident, $action:ident, $members:ident, $wire:ident; $($name:literal => $run:path,)*) => {
        match &*$action {
            // Boxed, so that a request takes the memory of its own action and not of the largest.
            $($name => Ok($wire.reply($name, &Box::pin($run($call, $members.decode()?)).await?)),)*
            other => Err(unknown_action(other)),
        }
    };
}
pub(super) use actions;

pub fn unknown_action(action: &str) -> crate::failure::Fault<AwsError> {
    errors::UNKNOWN_ACTION.because(format!("The action {action:.100} is not valid for this endpoint."))
}

impl Wire {
    pub fn of(request: &Request) -> Self {
        Self {
            service: &sqs::SERVICE,
            is_json: request.head.headers.contains_key(TARGET),
            request_id: request.id,
        }
    }

    /// An action with no output gives `()`.
    pub fn reply(&self, action: &str, output: &impl Serialize) -> Response {
        if self.is_json {
            let mut body = Vec::with_capacity(768);
            // It escapes a long body ten times as fast as serde_json.
            simd_json::to_writer(&mut body, output).expect("replies are plain data");
            return respond(StatusCode::OK, JSON_TYPE, if body == b"null" { Vec::new() } else { body });
        }
        let body = Xml::document(&[action, "Response"].concat(), self.service.xml_namespace, |xml| {
            if let Value::Object(members) = json!(output) {
                xml.element(&[action, "Result"].concat(), |xml| {
                    query::encode(xml, action, &members, self.service.members)
                });
            }
            xml.element("ResponseMetadata", |xml| _ = xml.value("RequestId", self.request_id));
        });
        respond(StatusCode::OK, "text/xml", body)
    }

    pub fn error(&self, AwsError { code: kind, message, .. }: AwsError) -> Response {
        let status = kind.status;
        let culprit = if status.is_server_error() { "Receiver" } else { "Sender" };
        if kind == errors::NO_OPERATION {
            return respond(status, "text/xml", "<UnknownOperationException/>\n");
        } else if !self.is_json {
            let body = Xml::document("ErrorResponse", self.service.xml_namespace, |xml| {
                xml.element("Error", |xml| {
                    xml.text("Type", culprit)
                        .text("Code", kind.name)
                        .text("Message", &message)
                        .text("Detail", "");
                })
                .value("RequestId", self.request_id);
            });
            return respond(status, "text/xml", body);
        }
        let message_key = if kind == errors::MALFORMED_INPUT { "Message" } else { "message" };
        let mut response =
            respond(status, JSON_TYPE, json!({ "__type": kind.extra.0, message_key: message }).to_string());
        let code = HeaderValue::try_from(format!("{};{culprit}", kind.name)).expect("codes are plain ASCII");
        response.headers_mut().insert("x-amzn-query-error", code);
        response
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_comes_back_from_a_json_reply(text in r#"([a-z]{0,70}["\\\x00-\x1f]?.?){0,20}"#) {
            let wire = Wire { service: &sqs::SERVICE, is_json: true, request_id: Uuid::nil() };
            let body = wire.reply("", &[&text]).into_body().into_inner().unwrap();
            prop_assert_eq!(serde_json::from_slice::<[String; 1]>(&body).unwrap(), [text]);
        }
    }
}
