//! Reads a request's XML into a small tree. It takes no document type, so no entity but XML's own five.

use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;

use super::is_xml_text;

const DEEPEST: usize = 8;
const MOST_ELEMENTS: usize = 5000;

/// Names are local, since SDKs disagree on namespaces. Text is kept with its white space.
#[derive(Debug, Default, PartialEq)]
pub struct Element {
    pub name: String,
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    /// The error is a clause that says what is wrong.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = std::str::from_utf8(bytes).map_err(|_| "it is not UTF-8")?;
        let mut reader = Reader::from_str(text.trim_start_matches('\u{FEFF}'));
        reader.config_mut().expand_empty_elements = true;
        let clause = |error: quick_xml::Error| format!("{:.200}", error.to_string());
        // The bottom of the stack stands for the document.
        let (mut open, mut current, mut elements) = (Vec::new(), Self::default(), 0);
        loop {
            match reader.read_event().map_err(clause)? {
                Event::Start(_) if open.len() == DEEPEST || elements == MOST_ELEMENTS => {
                    return Err(format!(
                        "it is nested more than {DEEPEST} deep, or has more than {MOST_ELEMENTS} elements"
                    ));
                }
                Event::Start(start) => {
                    elements += 1;
                    let element = Self { name: start.local_name().as_ref().into(), ..Default::default() };
                    open.push(std::mem::replace(&mut current, element));
                }
                Event::End(_) if !is_xml_text(&current.text) => {
                    return Err("it holds a character that XML does not allow".into());
                }
                Event::End(_) => {
                    let ended =
                        std::mem::replace(&mut current, open.pop().ok_or("it has an end tag too many")?);
                    current.children.push(ended);
                }
                Event::Text(text) => current.text.push_str(&text.xml10_content()),
                Event::CData(text) => current.text.push_str(&text.xml10_content()),
                Event::GeneralRef(reference) => match reference.resolve_char_ref().map_err(clause)? {
                    Some(character) => current.text.push(character),
                    None => current.text.push_str(
                        resolve_xml_entity(&reference.xml10_content()).ok_or("it uses an unknown entity")?,
                    ),
                },
                Event::DocType(_) => return Err("it has a document type declaration".into()),
                Event::Eof => break,
                _ => {}
            }
        }
        let is_whole = open.is_empty() && current.children.len() == 1 && current.text.trim().is_empty();
        current.children.pop().filter(|_| is_whole).ok_or("it is not one whole element".into())
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// A child that may be there once.
    pub fn child(&self, name: &str) -> Result<Option<&Self>, String> {
        let mut found = self.children.iter().filter(|child| child.name == name);
        match (found.next(), found.next()) {
            (child, None) => Ok(child),
            _ => Err(format!("it has more than one {name}")),
        }
    }

    /// A child's text. Unescaped markup in it is refused, because the text around it would be taken alone.
    pub fn field(&self, name: &str) -> Result<Option<&str>, String> {
        match self.child(name)? {
            Some(child) if !child.children.is_empty() => {
                Err(format!("its {name} holds markup that is not escaped"))
            }
            child => Ok(child.map(|child| &*child.text)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::xml::Xml;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn reads_back_what_was_written(text in "[ -~\t\r\né😀]*") {
            let document = Xml::document("a", "", |xml| _ = xml.text("b", &text));
            let root = Element::parse(document.as_bytes()).unwrap();
            prop_assert_eq!(root.field("b"), Ok(Some(&*text)));
        }

        #[test]
        fn a_cut_document_is_refused(length in 0..46usize) {
            let document = "<p:a xmlns:p='u'><b>&lt;<![CDATA[x]]></b></p:a>";
            let root = Element::parse(document.as_bytes()).unwrap();
            prop_assert_eq!(root.field("b"), Ok(Some("<x")));
            prop_assert!(Element::parse(&document.as_bytes()[..length]).is_err());
        }
    }

    #[test]
    fn refuses_what_is_not_plain_xml() {
        let deep = format!("{}{}", "<a>".repeat(9), "</a>".repeat(9));
        for document in [
            "<!DOCTYPE a><a/>",
            "<a>&b;</a>",
            "<a>&#1;</a>",
            "<a>\x01</a>",
            "<a></b>",
            "<a/><a/>",
            "<a/>x",
            "<a>&</a>",
            &deep,
        ] {
            assert!(Element::parse(document.as_bytes()).is_err(), "{document}");
        }
    }
}
