//! A request's parameters and body.

use std::ops::RangeInclusive;

use super::error::{AlibabaError, Result, invalid, malformed};
use crate::form::Pairs;
use crate::xml::Element;

pub const LARGEST_BATCH: u32 = 16;

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub query: &'a Pairs<'a>,
    pub body: &'a [u8],
}

impl<'a> Input<'a> {
    /// SDKs disagree on the case of names.
    pub fn parameter(self, wanted: &str) -> Option<&'a str> {
        self.query.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| &**value)
    }

    pub fn number(self, name: &str, range: RangeInclusive<u32>) -> Result<Option<u32>> {
        Ok(number(name, self.parameter(name), range)?)
    }

    pub fn document(self) -> Result<Element> {
        Ok(Element::parse(self.body).map_err(malformed)?)
    }

    /// An empty body stands for an empty element.
    pub fn element(self, root: &str) -> Result<Element> {
        match self.body.is_empty() {
            true => Ok(Element::default()),
            false => Some(self.document()?)
                .filter(|element| element.name == root)
                .ok_or(invalid(format!("The body must be a {root} element.")).into()),
        }
    }
}

pub fn number(
    name: &str,
    text: Option<&str>,
    range: RangeInclusive<u32>,
) -> Result<Option<u32>, AlibabaError> {
    let parse = |text: &str| {
        let fitting = text.trim().parse().ok().filter(|number| range.contains(number));
        fitting.ok_or_else(|| {
            invalid(format!("The value of {name} should be between {} and {}.", range.start(), range.end()))
        })
    };
    text.map(parse).transpose()
}

pub fn batch<'a>(root: &'a Element, item: &'a str) -> Result<Vec<&'a Element>> {
    let entries: Vec<_> = root.all(item).collect();
    match (1..=LARGEST_BATCH as usize).contains(&entries.len()) {
        true => Ok(entries),
        false => Err(invalid(format!("The count of {item} should be between 1 and {LARGEST_BATCH}.")).into()),
    }
}

pub fn receipts(root: &Element) -> Result<Vec<&str>> {
    Ok(batch(root, "ReceiptHandle")?.iter().map(|entry| entry.text.trim()).collect())
}
