//! One item of a key's list in a filter policy.

use std::net::IpAddr;
use std::ops::{Bound, RangeBounds};

use ipnet::IpNet;
use serde_json::Value;

const MOST_STARS: usize = 3;
const LARGEST_NUMBER: f64 = 1e9;
const OPERATORS: [&str; 8] =
    ["prefix", "suffix", "equals-ignore-case", "wildcard", "anything-but", "numeric", "exists", "cidr"];

pub enum Alternative {
    /// Text, a boolean or null.
    Is(Value),
    Between(Bound<f64>, Bound<f64>),
    Prefix(String),
    Suffix(String),
    /// In lower case.
    IgnoringCase(String),
    /// The pieces between its stars.
    Wildcard(Vec<String>),
    Network(IpNet),
    AnythingBut(Vec<Alternative>),
    Exists(bool),
}

impl Alternative {
    pub fn is_operator(key: &str) -> bool {
        OPERATORS.contains(&key)
    }

    pub fn parse(item: &Value) -> Result<Self, String> {
        let (operator, operand) = match item {
            Value::Array(_) => return Err("a list is nested in a list".into()),
            Value::Object(fields) => fields
                .iter()
                .next()
                .filter(|_| fields.len() == 1)
                .ok_or("an object must hold one operator")?,
            Value::Number(number) => return Ok(Self::exactly(number.as_f64().unwrap_or(f64::NAN))),
            plain => return Ok(Self::Is(plain.clone())),
        };
        match (operator.as_str(), operand) {
            ("prefix", Value::String(text)) => Ok(Self::Prefix(text.clone())),
            ("suffix", Value::String(text)) => Ok(Self::Suffix(text.clone())),
            ("equals-ignore-case", Value::String(text)) => Ok(Self::IgnoringCase(text.to_lowercase())),
            ("wildcard", Value::String(pattern)) => wildcard(pattern),
            ("cidr", Value::String(text)) => {
                text.parse().map(Self::Network).map_err(|_| "a cidr is malformed".into())
            }
            ("exists", Value::Bool(exists)) => Ok(Self::Exists(*exists)),
            ("numeric", Value::Array(terms)) => {
                range(terms).ok_or("a numeric range is malformed, or beyond a billion".into())
            }
            ("anything-but", operand) => anything_but(operand),
            (known, _) if Self::is_operator(known) => {
                Err(format!("the operand of {known} has the wrong type"))
            }
            (unknown, _) => Err(format!("{unknown:.50} is not an operator")),
        }
    }

    fn exactly(number: f64) -> Self {
        Self::Between(Bound::Included(number), Bound::Included(number))
    }

    pub fn exact_text(&self) -> Option<&str> {
        if let Self::Is(value) = self { value.as_str() } else { None }
    }

    /// How many comparisons it makes of each value.
    pub fn weight(&self) -> usize {
        if let Self::AnythingBut(excluded) = self { excluded.len() } else { 1 }
    }

    /// The score of each of its patterns.
    pub fn wildcard_points(&self) -> Vec<usize> {
        match self {
            Self::Wildcard(pieces) => vec![if pieces.len() > 2 { 3 * (pieces.len() - 1) } else { 1 }],
            Self::AnythingBut(excluded) => {
                excluded.iter().flat_map(Self::wildcard_points).map(|points| points + 1).collect()
            }
            _ => Vec::new(),
        }
    }

    /// `values` are all that the message has at the key.
    pub fn matches(&self, values: &[&Value]) -> bool {
        match self {
            Self::Exists(false) => values.is_empty(),
            _ => values.iter().any(|value| self.accepts(value)),
        }
    }

    fn accepts(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Is(wanted), _) => wanted == value,
            (Self::Exists(_), _) => !value.is_null() && value != "",
            (Self::AnythingBut(excluded), _) => !excluded.iter().any(|each| each.accepts(value)),
            (Self::Between(low, high), _) => {
                value.as_f64().is_some_and(|number| (*low, *high).contains(&number))
            }
            (Self::Prefix(prefix), Value::String(text)) => text.starts_with(prefix),
            (Self::Suffix(suffix), Value::String(text)) => text.ends_with(suffix),
            (Self::IgnoringCase(wanted), Value::String(text)) => *wanted == text.to_lowercase(),
            (Self::Network(network), Value::String(text)) => {
                text.parse::<IpAddr>().is_ok_and(|address| network.contains(&address))
            }
            (Self::Wildcard(pieces), Value::String(text)) => match &pieces[..] {
                [first, middle @ .., last] => text
                    .strip_prefix(first)
                    .and_then(|rest| rest.strip_suffix(last))
                    .and_then(|rest| {
                        middle.iter().try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))
                    })
                    .is_some(),
                whole => whole == std::slice::from_ref(text),
            },
            _ => false,
        }
    }
}

fn wildcard(pattern: &str) -> Result<Alternative, String> {
    let (mut pieces, mut piece, mut letters) = (Vec::new(), String::new(), pattern.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '*' if pieces.len() == MOST_STARS => {
                return Err(format!("a wildcard has more than {MOST_STARS} stars"));
            }
            '*' => pieces.push(std::mem::take(&mut piece)),
            '\\' => piece.push(letters.next().ok_or("a wildcard ends in a backslash")?),
            _ => piece.push(letter),
        }
    }
    pieces.push(piece);
    Ok(Alternative::Wildcard(pieces))
}

fn range(terms: &[Value]) -> Option<Alternative> {
    use Bound::{Excluded, Included, Unbounded};
    let term = |pair: &'_ [Value]| {
        let number = pair.get(1)?.as_f64().filter(|number| number.abs() <= LARGEST_NUMBER)?;
        let operator = pair[0].as_str()?;
        let bound = if operator.ends_with('=') { Included(number) } else { Excluded(number) };
        ["=", "<", "<=", ">", ">="]
            .contains(&operator)
            .then(|| (operator.trim_end_matches('=').to_owned(), bound, number))
    };
    let terms: Vec<_> = terms.chunks(2).map(term).collect::<Option<_>>()?;
    match &terms.iter().map(|(side, bound, number)| (side.as_str(), *bound, *number)).collect::<Vec<_>>()[..]
    {
        [("", _, number)] => Some(Alternative::exactly(*number)),
        [(">", low, _)] => Some(Alternative::Between(*low, Unbounded)),
        [("<", high, _)] => Some(Alternative::Between(Unbounded, *high)),
        [(">", low, least), ("<", high, most)] if least < most => Some(Alternative::Between(*low, *high)),
        _ => None,
    }
}

fn anything_but(operand: &Value) -> Result<Alternative, String> {
    use crate::identity::policy::one_or_many;
    let items: Vec<Value> =
        match operand.as_object().map(|fields| fields.iter().collect::<Vec<_>>()).as_deref() {
            Some([(operator, texts)]) if OPERATORS[..4].contains(&operator.as_str()) => {
                one_or_many(texts).iter().map(|text| serde_json::json!({ *operator: text })).collect()
            }
            None if one_or_many(operand).iter().all(|item| item.is_string() || item.is_number()) => {
                one_or_many(operand).into()
            }
            _ => Vec::new(),
        };
    match items.is_empty() {
        true => Err("anything-but takes texts, numbers, or a prefix, suffix or wildcard".into()),
        false => items.iter().map(Alternative::parse).collect::<Result<_, _>>().map(Alternative::AnythingBut),
    }
}
