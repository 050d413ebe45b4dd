//! Results, as JSON for scripts or as aligned text for people.

use std::io::{IsTerminal, Write, stdin, stdout};

use anyhow::{Result, bail};
use comfy_table::Table;
use comfy_table::presets::NOTHING;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Map, Value};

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
        Value::String(text) => printable(text),
        Value::Array(items) => {
            items.iter().map(cell).collect::<Vec<_>>().join(if items[0].is_object() { "\n" } else { "," })
        }
        Value::Object(fields) => {
            let set: Vec<_> = fields
                .iter()
                .filter(|(_, value)| !is_blank(value))
                .map(|(name, value)| format!("{}={}", printable(name), field(name, value)))
                .collect();
            if set.is_empty() { "-".into() } else { set.join(" ") }
        }
        other => other.to_string(),
    }
}

fn heading(name: &str) -> String {
    name.replace('_', " ").to_uppercase()
}

/// Times lose their fractions. A message's body is never taken for one.
fn field(name: &str, value: &Value) -> String {
    let time = value.as_str().filter(|_| name == "at" || name.ends_with("_at"));
    time.and_then(|text| text.parse::<jiff::Timestamp>().ok())
        .map_or_else(|| cell(value), |time| format!("{time:.0}"))
}

/// It is drawn only at a terminal.
pub fn progress_bar(total: u64) -> ProgressBar {
    let template = if total == 0 {
        "{spinner} {human_pos} messages"
    } else {
        "{wide_bar} {human_pos}/{human_len} messages, {eta} left"
    };
    ProgressBar::new(total).with_style(ProgressStyle::with_template(template).expect("a literal"))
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
            Some(fields) => {
                let shown = fields.iter().filter(|(name, _)| *name != "sparkline");
                print_rows(shown.map(|(name, value)| vec![printable(name), field(name, value)]))
            }
            None => self.say(value, &cell(value)),
        }
    }

    /// As a record, with each of its settings on a line of its own.
    pub fn detail(self, mut value: Value) -> Result<()> {
        if let Some(fields) = value.as_object_mut().filter(|_| !self.json)
            && let Some(Value::Object(settings)) = fields.shift_remove("settings")
        {
            fields.extend(settings);
        }
        self.record(&value)
    }

    /// One of a stream of records.
    pub fn line(self, fields: &Map<String, Value>, is_first: bool) -> Result<()> {
        let print = |cells: Vec<String>| {
            writeln!(
                stdout(),
                "{}",
                cells.iter().map(|cell| format!("{cell:22}")).collect::<String>().trim_end()
            )
        };
        if self.json {
            return Ok(writeln!(stdout(), "{}", serde_json::json!(fields))?);
        } else if is_first {
            print(fields.keys().map(|name| heading(name)).collect())?;
        }
        Ok(print(fields.values().map(cell).collect())?)
    }

    /// One line for each item of a list.
    pub fn table(self, list: &Value, columns: &[&str]) -> Result<()> {
        let Some(items) = list.as_array().filter(|_| !self.json) else { return self.record(list) };
        let headings = columns.iter().map(|name| heading(name)).collect();
        print_rows(
            [headings].into_iter().chain(
                items.iter().map(|item| columns.iter().map(|name| field(name, &item[name])).collect()),
            ),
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
