//! A message's text, with the digest that protocols repeat to whoever receives it.

use std::ops::Deref;
use std::sync::OnceLock;

use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Body {
    text: String,
    #[serde(skip)]
    pub(super) md5: OnceLock<[u8; 16]>,
}

impl Body {
    /// Worked out once. If that is before the message is stored, it is stored and encrypted with the text.
    pub fn md5(&self) -> [u8; 16] {
        *self.md5.get_or_init(|| Md5::digest(&self.text).into())
    }

    pub fn into_string(self) -> String {
        self.text
    }
}

impl Deref for Body {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl<T: Into<String>> From<T> for Body {
    fn from(text: T) -> Self {
        Self { text: text.into(), md5: OnceLock::new() }
    }
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}
