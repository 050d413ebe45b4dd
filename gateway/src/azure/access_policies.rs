//! A queue's stored access policies.

use http::StatusCode;
use jiff::Timestamp;
use postern_engine::Queue;
use serde::{Deserialize, Serialize};

use super::error::{self as errors, AzureError, Result, malformed};
use super::{Context, reply};
use crate::identity::Action;
use crate::server::{Response, no_content};
use crate::xml::Element;

const NOTE: &str = "azure.SignedIdentifiers";
const MOST_POLICIES: usize = 5;

#[derive(Serialize, Deserialize)]
pub struct StoredPolicy {
    pub id: String,
    pub terms: Terms,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub start: Option<Timestamp>,
    pub expiry: Option<Timestamp>,
    pub permission: Option<String>,
}

pub fn parse_time(text: &str) -> Option<Timestamp> {
    // Azure's own "never" lies a day beyond what a timestamp can hold.
    let never = text.starts_with("9999-12-3").then_some(Timestamp::MAX);
    text.parse().ok().or_else(|| format!("{text}T00:00:00Z").parse().ok()).or(never)
}

pub fn of(queue: &Queue) -> Vec<StoredPolicy> {
    queue.settings.notes.get(NOTE).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

pub async fn get(context: &Context<'_>) -> Result<Response> {
    let policies =
        context.on_queue(Action::GetQueueAttributes, |queue| async move { Ok(of(&queue)) }).await?;
    Ok(reply(StatusCode::OK, "SignedIdentifiers", |xml| {
        for StoredPolicy { id, terms } in policies {
            xml.element("SignedIdentifier", |xml| {
                xml.text("Id", &id);
                if terms != Terms::default() {
                    xml.element("AccessPolicy", |xml| {
                        terms.start.map(|time| xml.value("Start", format_args!("{time:.7}")));
                        terms.expiry.map(|time| xml.value("Expiry", format_args!("{time:.7}")));
                        terms.permission.map(|letters| xml.text("Permission", &letters));
                    });
                }
            });
        }
    }))
}

pub async fn set(context: &Context<'_>) -> Result<Response> {
    let root =
        if context.body.is_empty() { Element::default() } else { context.element("SignedIdentifiers")? };
    let policies = root.all("SignedIdentifier").map(read).collect::<std::result::Result<Vec<_>, _>>()?;
    if policies.len() > MOST_POLICIES
        || (1..policies.len()).any(|n| policies[..n].iter().any(|other| other.id == policies[n].id))
    {
        return Err(malformed(format!(
            "a queue has at most {MOST_POLICIES} policies, each with an Id of its own"
        ))
        .into());
    }
    context.set_note(Action::AddPermission, NOTE, &serde_json::json!(policies).to_string()).await?;
    Ok(no_content(StatusCode::NO_CONTENT))
}

fn read(element: &Element) -> std::result::Result<StoredPolicy, AzureError> {
    let bad =
        |name| errors::BAD_NODE.error(format!("The value of {name} is not valid.")).with("XmlNodeName", name);
    let id = element
        .field("Id")
        .map_err(malformed)?
        .filter(|id| (1..=64).contains(&id.chars().count()))
        .ok_or_else(|| bad("Id"))?;
    let absent = Element::default();
    let policy = element.child("AccessPolicy").map_err(malformed)?.unwrap_or(&absent);
    let field =
        |name| Ok(policy.field(name).map_err(malformed)?.map(str::trim).filter(|text| !text.is_empty()));
    let time = |name| field(name)?.map(|text| parse_time(text).ok_or_else(|| bad(name))).transpose();
    let permission = field("Permission")?;
    if permission
        .is_some_and(|letters| letters.len() > 4 || !letters.chars().all(|letter| "raup".contains(letter)))
    {
        return Err(bad("Permission"));
    }
    Ok(StoredPolicy {
        id: id.into(),
        terms: Terms {
            start: time("Start")?,
            expiry: time("Expiry")?,
            permission: permission.map(String::from),
        },
    })
}
