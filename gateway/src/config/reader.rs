//! Walks a TOML document and its overrides, and notes every problem with where it stands.
//!
//! The variable for a setting is `POSTERN_` and its path in capitals, as in `POSTERN_OIDC_ISSUER` or
//! `POSTERN_REGIONS_EU_WEST_1_DATABASE`. A list or table is given as TOML, and anything else as plain text.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub struct Reader<'a> {
    file: &'a Path,
    text: &'a str,
    variable: fn(&str) -> Option<String>,
    problems: RefCell<Vec<(usize, String)>>,
}

/// Where a setting stands.
#[derive(Clone)]
struct Place<'a> {
    reader: &'a Reader<'a>,
    path: String,
    /// The variable that it came from, if not from the file.
    variable: Option<String>,
    offset: Option<usize>,
}

pub struct Node<'a> {
    place: Place<'a>,
    value: DeValue<'a>,
    /// The value is the path of a file that holds the secret.
    names_file: bool,
}

/// Keys that are left when it is dropped are reported as unknown.
pub struct Table<'a> {
    place: Place<'a>,
    entries: DeTable<'a>,
    known: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a Path, text: &'a str, variable: fn(&str) -> Option<String>) -> Self {
        Self { file, text, variable, problems: RefCell::default() }
    }

    /// `None` if the file is not TOML, since what it means can then only be guessed.
    pub fn root(&'a self) -> Option<Table<'a>> {
        let (root, errors) = DeTable::parse_recoverable(self.text);
        let place = |offset| Place { reader: self, path: String::new(), variable: None, offset };
        for error in &errors {
            let offset = error.span().map(|span| span.start);
            // As when a line was pasted from a page or a word processor.
            let line = offset.and_then(|offset| self.text.lines().nth(self.line_of(offset) - 1));
            let pasted = line.is_some_and(|line| line.contains(['\u{A0}', '\u{201C}', '\u{201D}']));
            let hint = if pasted { "; the line has a no-break space or a curly quote" } else { "" };
            place(offset).report(&format!("{}{hint}", error.message()));
        }
        errors.is_empty().then(|| Table { place: place(None), entries: root.into_inner(), known: Vec::new() })
    }

    fn line_of(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
    }

    /// In the order of the file.
    pub fn problems(&self) -> Vec<String> {
        let mut problems = self.problems.take();
        problems.sort();
        problems.dedup();
        problems.into_iter().map(|(_, problem)| problem).collect()
    }
}

impl<'a> Place<'a> {
    fn report(&self, problem: &str) {
        let file = self.reader.file;
        let line = self.offset.map(|offset| self.reader.line_of(offset));
        let source = match (&self.variable, line) {
            (Some(variable), _) => variable.clone(),
            (None, Some(line)) => format!("{}:{line}", file.display()),
            (None, None) => file.display().to_string(),
        };
        let path = if self.path.is_empty() { String::new() } else { format!("{}: ", self.path) };
        self.reader
            .problems
            .borrow_mut()
            .push((line.unwrap_or(usize::MAX), format!("{source}: {path}{problem}")));
    }

    fn check<T>(&self, result: Result<T, String>) -> Option<T> {
        result.map_err(|problem| self.report(&problem)).ok()
    }

    fn child(&self, key: &str, offset: Option<usize>) -> Self {
        let path = if self.path.is_empty() { key.into() } else { format!("{}.{key}", self.path) };
        Self { path, offset, ..self.clone() }
    }

    fn node(&self, key: &str, value: Spanned<DeValue<'a>>) -> Node<'a> {
        Node {
            place: self.child(key, Some(value.span().start)),
            value: value.into_inner(),
            names_file: false,
        }
    }
}

impl<'a> Table<'a> {
    pub fn take(&mut self, key: &str) -> Option<Node<'a>> {
        self.known.push(key.into());
        let in_file = self.entries.remove(key).map(|value| self.place.node(key, value));
        self.overriding(key, "").or(in_file)
    }

    /// As [`Self::take`], where a variable that ends in `_FILE` may name a file instead.
    pub fn take_secret(&mut self, key: &str) -> Option<Node<'a>> {
        let plain = self.take(key);
        self.overriding(key, "_FILE").map(|node| Node { names_file: true, ..node }).or(plain)
    }

    fn overriding(&self, key: &str, suffix: &str) -> Option<Node<'a>> {
        let mut place = self.place.child(key, None);
        let name = format!("POSTERN_{}{suffix}", place.path.replace(['.', '-'], "_").to_ascii_uppercase());
        let text = (place.reader.variable)(&name).filter(|text| !text.is_empty())?;
        place.variable = Some(name);
        // The configuration is read once, and its values borrow from their text.
        let text = text.leak().trim();
        let parsed = DeValue::parse(text)
            .ok()
            .map(Spanned::into_inner)
            .filter(|value| value.is_array() || value.is_table());
        Some(Node { place, value: parsed.unwrap_or(DeValue::String(text.into())), names_file: false })
    }

    pub fn require(&mut self, key: &str) -> Option<Node<'a>> {
        self.take(key).or_else(|| self.check(Err(format!("{key} is missing"))))
    }

    pub fn require_secret(&mut self, key: &str) -> Option<Node<'a>> {
        self.take_secret(key).or_else(|| self.check(Err(format!("{key} is missing"))))
    }

    /// An optional table. If it is absent, variables can still set its keys.
    pub fn section(&mut self, key: &str) -> Table<'a> {
        let absent = Table { place: self.place.child(key, None), entries: DeTable::new(), known: Vec::new() };
        self.take(key).and_then(Node::table).unwrap_or(absent)
    }

    pub fn is_given(&self) -> bool {
        self.place.offset.is_some()
    }

    /// Reports an error against the table as a whole.
    pub fn check<T>(&self, result: Result<T, String>) -> Option<T> {
        self.place.check(result)
    }
}

impl Drop for Table<'_> {
    fn drop(&mut self) {
        for (key, _) in self.entries.iter() {
            let problem =
                format!("this setting is not known; the settings here are {}", self.known.join(", "));
            self.place.child(key.get_ref(), Some(key.span().start)).report(&problem);
        }
    }
}

impl<'a> Node<'a> {
    /// Numbers and booleans are taken as their text.
    pub fn text<T>(self, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        self.place.check(match &self.value {
            DeValue::String(text) => parse(text.trim()),
            DeValue::Integer(number) if number.radix() == 10 => parse(number.as_str()),
            DeValue::Boolean(flag) => parse(&flag.to_string()),
            other => Err(format!("expected a single value, not this {}", other.type_str())),
        })
    }

    pub fn boolean(self) -> Option<bool> {
        self.text(|text| text.parse().map_err(|_| "expected true or false".into()))
    }

    /// A file that can be read. A relative path starts from the configuration file's directory.
    pub fn file(self) -> Option<PathBuf> {
        let directory = self
            .place
            .reader
            .file
            .parent()
            .filter(|_| self.place.variable.is_none())
            .unwrap_or(Path::new(""));
        self.text(|text| {
            let path = directory.join(text);
            std::fs::File::open(&path)
                .map_err(|error| format!("cannot read {}: {error}", path.display()))
                .map(|_| path)
        })
    }

    /// The secret itself, or `{ file = "path" }`.
    pub fn secret<T>(self, parse: impl FnOnce(&str) -> Result<T, String>) -> Option<T> {
        let place = self.place.clone();
        let path = match self.value {
            DeValue::Table(_) => self.table()?.require("file")?.file()?,
            _ if self.names_file => self.file()?,
            _ => return self.text(parse),
        };
        let text = std::fs::read_to_string(&path).map_err(|error| error.to_string());
        let parsed = text.and_then(|text| parse(text.trim_start_matches('\u{FEFF}').trim()));
        place.check(parsed.map_err(|problem| format!("in {}: {problem}", path.display())))
    }

    pub fn list(self) -> Vec<Node<'a>> {
        match self.value {
            DeValue::Array(items) => items
                .into_iter()
                .enumerate()
                .map(|(index, item)| self.place.node(&index.to_string(), item))
                .collect(),
            // As variables are usually written.
            DeValue::String(text) => {
                let item = |item: &str| Node {
                    place: self.place.clone(),
                    value: DeValue::String(item.to_owned().into()),
                    names_file: false,
                };
                text.split(',').map(item).collect()
            }
            other => self
                .place
                .check(Err(format!("expected a list, not this {}", other.type_str())))
                .unwrap_or_default(),
        }
    }

    fn table(self) -> Option<Table<'a>> {
        match self.value {
            DeValue::Table(entries) => Some(Table { place: self.place, entries, known: Vec::new() }),
            other => self.place.check(Err(format!("expected a table, not this {}", other.type_str()))),
        }
    }

    pub fn tables(self) -> Vec<Table<'a>> {
        self.list().into_iter().filter_map(Node::table).collect()
    }

    pub fn some_tables(self) -> Vec<Table<'a>> {
        if self.value.as_array().is_some_and(|items| items.is_empty()) {
            self.place.report("there must be at least one");
        }
        self.tables()
    }

    /// At least one, in the order of the file.
    pub fn named_tables(self) -> Vec<(String, Table<'a>)> {
        let Some(mut table) = self.table() else { return Vec::new() };
        let mut keys: Vec<_> =
            table.entries.iter().map(|(key, _)| (key.span().start, key.get_ref().to_string())).collect();
        keys.sort();
        if keys.is_empty() {
            table.place.report("there must be at least one");
        }
        keys.into_iter()
            .filter_map(|(_, key)| Some((table.take(&key)?.table()?, key)))
            .map(|(table, key)| (key, table))
            .collect()
    }
}
