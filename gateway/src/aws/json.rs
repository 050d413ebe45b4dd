//! Requests in the JSON protocol.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

const DEEPEST: usize = 32;
const MOST_VALUES: usize = 10_000;

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    let body = match body.trim_ascii() {
        [] => b"{}",
        body @ [b'{', ..] => body,
        _ => return Err("The request body is not a JSON object.".into()),
    };
    check_shape(body)?;
    serde_json::from_slice(body).map_err(|error| error.to_string())
}

/// The parser skips unknown members at any depth, and a list of tiny values takes many times its size in
/// memory, so both are bounded first.
fn check_shape(mut rest: &[u8]) -> Result<(), String> {
    let (mut depth, mut values) = (0usize, 0);
    while let [byte, tail @ ..] = rest {
        rest = tail;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            b'"' => {
                while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
                    let escaped = rest[at] == b'\\';
                    rest = rest.get(at + 1 + usize::from(escaped)..).unwrap_or_default();
                    if !escaped {
                        break;
                    }
                }
            }
            _ => {}
        }
        if depth > DEEPEST || values > MOST_VALUES {
            return Err(format!(
                "The request is nested more than {DEEPEST} deep, or has more than {MOST_VALUES} values."
            ));
        }
    }
    Ok(())
}

/// `5.0` passes, as at AWS.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Integer(pub i64);

impl<'de> Deserialize<'de> for Integer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = f64::deserialize(deserializer)?;
        if number.fract() == 0.0 {
            Ok(Self(number as i64))
        } else {
            Err(D::Error::custom("expected a whole number"))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_real_nesting_counts(text in r#"[\[\]{}",\\a]{0,200}"#, depth in 0..40usize) {
            let nested = (0..depth).fold(json!(text), |inner, _| json!([text, inner]));
            let body = json!({ "a": nested }).to_string();
            prop_assert_eq!(decode::<Value>(body.as_bytes()).is_ok(), depth < DEEPEST);
        }
    }
}
