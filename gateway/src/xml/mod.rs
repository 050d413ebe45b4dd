//! Writes XML with no white space of its own, since SDKs read any as part of a value.

mod read;

use std::fmt::{Display, Write};

use memchr::{memchr, memchr3};
use quick_xml::escape::partial_escape;
pub use read::Element;

const PIECE_BYTES: usize = 512;

/// What XML 1.0 can carry, which is also what a message may hold.
pub fn is_xml_char(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='\u{FFFD}' | '\u{10000}'..)
}

pub fn is_xml_text(text: &str) -> bool {
    // Most text has no byte that starts a forbidden character, which this pass settles many bytes at a time.
    let is_harmless =
        |byte: u8| ((byte >= b' ') & (byte != 0xEF)) | (byte == b'\n') | (byte == b'\r') | (byte == b'\t');
    text.as_bytes()
        .chunks(64)
        .all(|chunk| chunk.iter().fold(true, |harmless, byte| harmless & is_harmless(*byte)))
        || text.chars().all(is_xml_char)
}

pub struct Xml(String);

impl Xml {
    pub fn document(root: &str, attributes: &str, children: impl FnOnce(&mut Self)) -> String {
        let mut xml = Self(String::with_capacity(1024));
        xml.0.extend([r#"<?xml version="1.0" encoding="utf-8"?><"#, root, attributes, ">"]);
        children(&mut xml);
        xml.0.extend(["</", root, ">"]);
        xml.0
    }

    /// An element to store, and to [`Self::append`] to a document later.
    pub fn fragment(name: &str, children: impl FnOnce(&mut Self)) -> String {
        std::mem::take(&mut Self(String::new()).element(name, children).0)
    }

    pub fn append(&mut self, fragment: &str) {
        self.0.push_str(fragment);
    }

    pub fn element(&mut self, name: &str, children: impl FnOnce(&mut Self)) -> &mut Self {
        self.0.extend(["<", name, ">"]);
        children(self);
        self.0.extend(["</", name, ">"]);
        self
    }

    /// Messages are checked on their way in, so only text echoed in an error can need replacing.
    pub fn text(&mut self, name: &str, text: &str) -> &mut Self {
        self.element(name, |xml| match is_xml_text(text) {
            true => xml.escape(text),
            false => xml.escape(&text.replace(|c| !is_xml_char(c), "\u{FFFD}")),
        })
    }

    /// The library reads a byte at a time, so it is given only the pieces that need it.
    fn escape(&mut self, mut rest: &str) {
        self.0.reserve(rest.len() + PIECE_BYTES);
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
            match memchr3(b'<', b'>', b'&', piece.as_bytes()).or(memchr(b'\r', piece.as_bytes())) {
                Some(_) => self.0.push_str(&partial_escape(piece)),
                None => self.0.push_str(piece),
            }
        }
    }

    /// As [`Self::text`], but an empty value holds an empty comment: Alibaba's Python SDK fails on an
    /// element with no nodes, and reads this one as empty text.
    pub fn present(&mut self, name: &str, text: &str) -> &mut Self {
        if text.is_empty() { self.element(name, |xml| xml.append("<!---->")) } else { self.text(name, text) }
    }

    /// For a number, an id or a time, none of which needs escaping.
    pub fn value(&mut self, name: &str, value: impl Display) -> &mut Self {
        self.element(name, |xml| _ = write!(xml.0, "{value}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_quick_passes_change_nothing(text in r"([aé😀]{0,600}[<>&\r\n\x00\u{FFFD}\u{FFFE}]){0,4}") {
            prop_assert_eq!(is_xml_text(&text), text.chars().all(is_xml_char));
            let mut xml = Xml(String::new());
            xml.escape(&text);
            prop_assert_eq!(xml.0, partial_escape(&text));
        }
    }

    #[test]
    fn text_stays_text() {
        let xml = Xml::document("a", "", |xml| _ = xml.text("b", " <c>&\r\n]]>é\0"));
        assert!(xml.ends_with("<a><b> &lt;c&gt;&amp;&#13;\n]]&gt;é\u{FFFD}</b></a>"), "{xml}");
    }

    #[test]
    fn knows_the_characters_of_xml() {
        assert!(is_xml_text("plain \t\r\n é \u{D7FF}\u{E000}\u{FFFD}\u{10000}\u{10FFFF}"));
        assert!(["\0", "\x1f", "\u{FFFE}", "\u{FFFF}"].iter().all(|text| !is_xml_text(text)));
    }
}
