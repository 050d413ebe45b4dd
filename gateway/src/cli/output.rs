//! Results, as JSON for scripts or as aligned text for people.

use std::io::{IsTerminal, Write, stdin, stdout};

use anyhow::{Result, bail};
use comfy_table::Table;
use comfy_table::presets::NOTHING;
use serde_json::Value;

#[derive(Clone, Copy, clap::Args)]
pub struct Output {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

/// Text from the server may be a stranger's, and must not drive the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

fn cell(value: &Value) -> String {
    let is_blank =
        |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty) || value == "";
    match value {
        _ if is_blank(value) => "-".into(),
        Value::String(text) => {
            text.parse::<jiff::Timestamp>().map_or_else(|_| printable(text), |time| format!("{time:.0}"))
        }
        Value::Array(items) => {
            items.iter().map(cell).collect::<Vec<_>>().join(if items[0].is_object() { "\n" } else { "," })
        }
        Value::Object(fields) => {
            let set: Vec<_> = fields
                .iter()
                .filter(|(_, value)| !is_blank(value))
                .map(|(name, value)| format!("{}={}", printable(name), cell(value)))
                .collect();
            if set.is_empty() { "-".into() } else { set.join(" ") }
        }
        other => other.to_string(),
    }
}

fn print_rows(rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    let mut table = Table::new();
    table
        .load_style(NOTHING)
        .add_rows(rows)
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    Ok(writeln!(stdout(), "{}", table.trim_fmt())?)
}

impl Output {
    /// Prints the value as JSON, or else the sentence.
    pub fn say(self, value: &Value, sentence: &str) -> Result<()> {
        Ok(if self.json { writeln!(stdout(), "{value:#}") } else { writeln!(stdout(), "{sentence}") }?)
    }

    /// One line for each field.
    pub fn record(self, value: &Value) -> Result<()> {
        match value.as_object().filter(|_| !self.json) {
            Some(fields) => print_rows(fields.iter().map(|(name, value)| vec![printable(name), cell(value)])),
            None => self.say(value, &cell(value)),
        }
    }

    /// One line for each item of a list.
    pub fn table(self, list: &Value, columns: &[&str]) -> Result<()> {
        let Some(items) = list.as_array().filter(|_| !self.json) else { return self.record(list) };
        let heading = columns.iter().map(|name| name.replace('_', " ").to_uppercase()).collect();
        print_rows(
            [heading]
                .into_iter()
                .chain(items.iter().map(|item| columns.iter().map(|name| cell(&item[name])).collect())),
        )
    }
}

/// Asks a person at a terminal to type `name`. Scripts are not asked.
pub fn confirm(warning: &str, name: &str, already_confirmed: bool) -> Result<()> {
    if already_confirmed || !stdin().is_terminal() {
        return Ok(());
    }
    eprint!("{warning}\nType {name} to go on: ");
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    if answer.trim() != name {
        bail!("nothing was changed");
    }
    Ok(())
}
