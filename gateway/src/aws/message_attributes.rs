//! Message attributes, and the digests that SDKs check.

use std::collections::BTreeMap;

use base64::prelude::*;
use md5::{Digest, Md5};
use postern_engine::Attribute;
use serde::{Deserialize, Serialize};

use crate::aws::error::{self as errors, AwsError};
use crate::xml::is_xml_text;

/// The one system attribute that a sender may set, and the property that holds it.
pub const LONGEST_TRACE_HEADER: usize = 4096;
pub const TRACE_HEADER: &str = "AWSTraceHeader";
const MOST_ATTRIBUTES: usize = 10;

/// In order of name, which is the order of the digest.
pub type AttributeValues = BTreeMap<String, AttributeValue>;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct AttributeValue {
    #[serde(skip_serializing_if = "Option::is_none")]
    string_value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    binary_value: Option<String>,
    pub data_type: Option<String>,
}

impl From<&Attribute> for AttributeValue {
    fn from(attribute: &Attribute) -> Self {
        Self::new(&attribute.data_type, attribute.text())
    }
}

impl AttributeValue {
    fn new(data_type: &str, text: String) -> Self {
        let (string_value, binary_value) =
            if data_type.starts_with("Binary") { (None, Some(text)) } else { (Some(text), None) };
        Self { string_value, binary_value, data_type: Some(data_type.into()) }
    }
}

pub fn attribute_from_text(name: &str, data_type: &str, text: &str) -> Result<Attribute, &'static str> {
    read_attribute(name, &AttributeValue::new(data_type, text.into()))
}

pub fn read_attributes(values: &Option<AttributeValues>) -> Result<Vec<Attribute>, AwsError> {
    let values = values.iter().flatten();
    let count = values.clone().count();
    if count > MOST_ATTRIBUTES {
        let reason = format!("A message has at most {MOST_ATTRIBUTES} attributes. This one has {count}.");
        return Err(errors::INVALID_PARAMETER.error(reason));
    }
    let read = |(name, value): (&String, _)| {
        read_attribute(name, value).map_err(|reason| {
            errors::INVALID_PARAMETER.error(format!("The message attribute '{name:.256}' {reason}."))
        })
    };
    values.map(read).collect()
}

pub fn read_attribute(name: &str, value: &AttributeValue) -> Result<Attribute, &'static str> {
    let is_part =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
    let is_reserved =
        |prefix: &str| name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    if name.chars().count() > 256 || !name.split('.').all(is_part) {
        return Err(
            "needs a name of up to 256 letters, digits, hyphens and underscores, with single periods between them",
        );
    } else if is_reserved("aws.") || is_reserved("amazon.") {
        return Err("has a name that starts with a reserved prefix");
    }
    let data_type = value.data_type.as_deref().unwrap_or("");
    let (base_type, label) =
        data_type.split_once('.').map_or((data_type, None), |(base, label)| (base, Some(label)));
    if data_type.chars().count() > 256 || label == Some("") || !is_xml_text(data_type) {
        return Err("has an invalid label in its DataType");
    }
    let bytes = match (base_type, &value.string_value, &value.binary_value) {
        ("String" | "Number", Some(text), None) if !is_xml_text(text) => {
            return Err("holds a character that is not allowed");
        }
        ("Number", Some(text), None) if !is_number(text) => {
            return Err("is not a number of up to 38 digits from 10^-128 to 10^126");
        }
        ("String" | "Number", Some(text), None) => text.clone().into_bytes(),
        ("Binary", None, Some(encoded)) => {
            BASE64_STANDARD.decode(encoded).map_err(|_| "is not valid base64")?
        }
        ("String" | "Number", ..) => return Err("must have a StringValue and no BinaryValue"),
        ("Binary", ..) => return Err("must have a BinaryValue and no StringValue"),
        _ => return Err("must have a DataType of String, Number or Binary"),
    };
    if bytes.is_empty() {
        return Err("must not be empty");
    }
    Ok(Attribute { name: name.into(), data_type: data_type.into(), value: bytes.into() })
}

pub fn is_number(text: &str) -> bool {
    let mantissa = text.split(['e', 'E']).next().unwrap_or("").replace(['+', '-', '.'], "");
    let significant = mantissa.trim_matches('0').len();
    let in_range = |number: f64| significant == 0 || (1e-128..=1e126).contains(&number.abs());
    significant <= 38 && text.parse().is_ok_and(in_range)
}

pub fn body_digest(body: &postern_engine::Body) -> String {
    hex::encode(body.md5())
}

/// `attributes` are in order of name. There is no digest of none.
pub fn attributes_digest(attributes: &[Attribute]) -> Option<String> {
    let mut digest = Md5::new();
    for attribute in attributes {
        let transport_type = [if attribute.is_binary() { 2 } else { 1 }];
        for (before, field) in [
            (&[][..], attribute.name.as_bytes()),
            (&[], attribute.data_type.as_bytes()),
            (&transport_type, &attribute.value),
        ] {
            digest.update(before);
            digest.update((field.len() as u32).to_be_bytes());
            digest.update(field);
        }
    }
    (!attributes.is_empty()).then(|| hex::encode(digest.finalize()))
}

/// Twenty digits, as at AWS, so that they sort as text too.
pub fn sequence_number(sequence: i64) -> String {
    format!("1{sequence:019}")
}

pub fn trace_header(call: &crate::call::Call) -> Option<String> {
    call.request
        .header("x-amzn-trace-id")
        .filter(|trace| trace.len() <= LONGEST_TRACE_HEADER)
        .map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_match_those_of_aws() {
        let digest = |name: &str, data_type: &str, value: &'static str| {
            attributes_digest(&[Attribute {
                name: name.into(),
                data_type: data_type.into(),
                value: value.into(),
            }])
            .unwrap()
        };
        assert_eq!(digest("Foo", "String", "Bar"), "ae7155c6026991b6d54b11589678bf9c");
        assert_eq!(digest("timestamp", "Number", "1493147359900"), "235c5c510d26fb653d073faed50ae77c");
    }

    #[test]
    fn numbers_have_38_digits_and_a_range() {
        for number in
            ["0", "-0.0", "+1.5", "1e126", "-1E-128", ".5", &"9".repeat(38), &format!("1{}", "0".repeat(100))]
        {
            assert!(is_number(number), "{number}");
        }
        for other in ["", "one", "NaN", "inf", "1e127", "1e-129", "1e-999", " 1", "1,5", &"9".repeat(39)] {
            assert!(!is_number(other), "{other}");
        }
    }
}
