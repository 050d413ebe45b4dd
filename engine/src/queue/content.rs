//! What a sender wrote, and its stored form.

use std::collections::BTreeMap;

use base64::prelude::*;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Body;
use crate::keyring::{HEADER_LEN, PLAIN, Unreadable};
use crate::{AccountId, Keyring};

/// Stored with postcard, which goes by position: new facts go in `properties`, not in new fields.
/// The body's digest follows, if it is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub body: Body,
    pub attributes: Vec<Attribute>,
    /// Who sent it.
    pub sender: String,
    pub group: Option<String>,
    /// A second send with this id within five minutes is dropped.
    pub deduplication_id: Option<String>,
    /// What protocols carry beside the attributes, such as trace context.
    pub properties: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attribute {
    pub name: String,
    /// `String`, `Number` or `Binary`, with an optional `.label`. Only a binary value may not be UTF-8.
    pub data_type: String,
    pub value: Bytes,
}

impl Attribute {
    pub fn is_binary(&self) -> bool {
        self.data_type.starts_with("Binary")
    }

    /// The value, in base64 if it is binary.
    pub fn text(&self) -> String {
        match self.is_binary() {
            true => BASE64_STANDARD.encode(&self.value),
            false => String::from_utf8_lossy(&self.value).into(),
        }
    }
}

impl Content {
    /// The size that quotas and metering go by: all that the sender wrote.
    pub fn metered_size(&self) -> usize {
        self.size() + self.properties.values().map(String::len).sum::<usize>()
    }

    /// The size that a queue's limit goes by.
    pub fn size(&self) -> usize {
        let attributes = self.attributes.iter().map(|a| a.name.len() + a.data_type.len() + a.value.len());
        self.body.len() + attributes.sum::<usize>()
    }

    pub(crate) fn encode(&self, keyring: &Keyring, account: AccountId, encrypted: bool) -> Vec<u8> {
        let mut buffer = Vec::with_capacity(self.size() + 128);
        buffer.resize(if encrypted { HEADER_LEN } else { 1 }, PLAIN);
        postcard::to_extend(self, &mut buffer).expect("a vector takes any length");
        buffer.extend(self.body.md5.get().into_iter().flatten());
        if encrypted {
            keyring.seal(account, &mut buffer);
        }
        buffer
    }

    pub(crate) fn decode(
        keyring: &Keyring,
        account: AccountId,
        stored: &mut [u8],
    ) -> Result<Self, Unreadable> {
        let plain = match stored {
            [PLAIN, plain @ ..] => plain,
            sealed => keyring.open(account, sealed)?,
        };
        let (content, rest) = postcard::take_from_bytes::<Self>(plain).map_err(|_| Unreadable::Corrupt)?;
        rest.first_chunk().map(|digest| content.body.md5.set(*digest));
        Ok(content)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::keyring::tests::keyring;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn content_comes_back_as_it_went_in(body: String, value: Vec<u8>, group: Option<String>, encrypted: bool) {
            let attributes = vec![Attribute { name: "a".into(), data_type: "Binary".into(), value: value.into() }];
            let content = Content { body: body.into(), attributes, group, ..Default::default() };
            let mut stored = content.encode(&keyring(), AccountId(1), encrypted);
            prop_assert_eq!(Content::decode(&keyring(), AccountId(1), &mut stored), Ok(content));
        }
    }

    #[test]
    fn the_stored_form_stays_readable() {
        let mut stored = *b"\0\x02hi\x01\x01n\x06String\x01v\x02me\x01\x01g\0\x01\x01k\x01p0123456789abcdef";
        let content = Content::decode(&keyring(), AccountId(1), &mut stored).unwrap();
        assert_eq!((&*content.body, &*content.sender, content.group.as_deref()), ("hi", "me", Some("g")));
        assert_eq!(&content.body.md5(), b"0123456789abcdef");
        assert_eq!((&*content.attributes[0].value, &*content.properties["k"]), (&b"v"[..], "p"));
    }
}
