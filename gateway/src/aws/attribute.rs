//! The attributes and tags of queues, topics and subscriptions, as both services read them.

use std::collections::BTreeMap;

use postern_engine::Tags;

use super::error::{self as errors, AwsError};
use super::parameter::invalid;

const MOST_TAGS: usize = 50;

pub type Attributes = BTreeMap<String, String>;

pub fn invalid_value(name: &str, reason: impl std::fmt::Display) -> AwsError {
    errors::INVALID_ATTRIBUTE_VALUE
        .error(format!("Invalid value for the parameter {name}. Reason: {reason}."))
}

pub fn boolean(name: &str, value: &str) -> Result<bool, AwsError> {
    value.to_ascii_lowercase().parse().map_err(|_| invalid_value(name, "it must be true or false"))
}

pub fn set_note(notes: &mut BTreeMap<String, String>, key: &str, value: Option<String>) {
    match value {
        Some(value) => _ = notes.insert(key.into(), value),
        None => _ = notes.remove(key),
    }
}

/// An attribute whose value is JSON. Empty text removes such an attribute.
pub fn document(
    name: &str,
    text: &str,
) -> Result<Option<serde_json::Map<String, serde_json::Value>>, AwsError> {
    const LARGEST: usize = 64 << 10;
    if text.len() > LARGEST {
        return Err(invalid_value(name, format!("it is larger than {LARGEST} bytes")));
    }
    let parse = |text| {
        let document = serde_json::from_str(text)
            .map_err(|error| invalid_value(name, format!("it is not a JSON object: {error:.200}")))?;
        // Escapes can spell characters that a reply in XML could not give back.
        let is_text = crate::xml::is_xml_text(&serde_json::json!(document).to_string());
        if is_text {
            Ok(document)
        } else {
            Err(invalid_value(name, "it holds a character that is not allowed"))
        }
    };
    Some(text).filter(|text| !text.is_empty()).map(parse).transpose()
}

pub fn check_tags(tags: &Tags) -> Result<(), AwsError> {
    let fits = |text: &str, most| {
        text.chars().count() <= most && text.chars().all(|c| c.is_alphanumeric() || " _.:/=+-@".contains(c))
    };
    let is_reserved = |key: &str| key.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("aws:"));
    if tags.len() > MOST_TAGS {
        Err(invalid("Tags", format!("there can be at most {MOST_TAGS} tags")))
    } else if !tags
        .iter()
        .all(|(key, value)| !key.is_empty() && !is_reserved(key) && fits(key, 128) && fits(value, 256))
    {
        Err(invalid(
            "Tags",
            "a key is 1 to 128 and a value up to 256 letters, digits, spaces and _.:/=+-@, and no key starts with aws:",
        ))
    } else {
        Ok(())
    }
}
