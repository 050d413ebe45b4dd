//! Query strings and form bodies, decoded strictly: a lenient decoder would alter a message.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode};

const MOST_PAIRS: usize = 2000;

/// Everything but RFC 3986's unreserved characters.
pub const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub type Pairs<'a> = Vec<(Cow<'a, str>, Cow<'a, str>)>;

pub fn parse(input: &[u8]) -> Result<Pairs<'_>, &'static str> {
    let mut pairs = Vec::new();
    let mut start = 0;
    for end in memchr::memchr_iter(b'&', input).chain([input.len()]) {
        let pair = &input[std::mem::replace(&mut start, end + 1)..end];
        if pairs.len() == MOST_PAIRS {
            return Err("The request has more than 2000 parameters.");
        } else if !pair.is_empty() {
            let (name, value) =
                memchr::memchr(b'=', pair).map_or((pair, &[][..]), |at| (&pair[..at], &pair[at + 1..]));
            pairs.push((decode(name)?, decode(value)?));
        }
    }
    Ok(pairs)
}

fn decode(encoded: &[u8]) -> Result<Cow<'_, str>, &'static str> {
    const NOT_UTF8: &str = "A parameter is not valid UTF-8.";
    if memchr::memchr2(b'%', b'+', encoded).is_none() {
        return std::str::from_utf8(encoded).map(Cow::Borrowed).map_err(|_| NOT_UTF8);
    }
    let is_escape = |at: usize| {
        encoded.get(at + 1..at + 3).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    };
    if !memchr::memchr_iter(b'%', encoded).all(is_escape) {
        return Err("A parameter has a % that is not followed by two hex digits.");
    }
    let spaced: Vec<u8> = encoded.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }).collect();
    let mut decoded = Vec::with_capacity(encoded.len());
    decoded.extend(percent_decode(&spaced));
    String::from_utf8(decoded).map(Cow::Owned).map_err(|_| NOT_UTF8)
}

#[cfg(test)]
mod tests {
    use percent_encoding::utf8_percent_encode;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn decodes_what_was_encoded(pairs: Vec<(String, String)>, plus: bool) {
            let encode = |text: &str| utf8_percent_encode(text, RESERVED).to_string().replace("%20", if plus { "+" } else { "%20" });
            let form = pairs.iter().map(|(name, value)| format!("{}={}", encode(name), encode(value))).collect::<Vec<_>>().join("&");
            let decoded: Vec<_> = parse(form.as_bytes()).unwrap().into_iter().map(|(n, v)| (n.into_owned(), v.into_owned())).collect();
            prop_assert_eq!(decoded, pairs);
        }
    }

    #[test]
    fn refuses_what_it_would_have_to_guess() {
        for form in [&b"a=%FF"[..], b"a=\xFF", b"a=%", b"a=%2", b"a=%zz", b"%C3=b"] {
            assert!(parse(form).is_err(), "{form:?}");
        }
    }
}
