//! `postern queue export` and `import`. Neither holds more than a page of messages in memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use reqwest::Method;
use serde_json::{Value, json};

use super::Output;
use super::client::{Refusal, Regional};
use super::messages::browse;
use super::output::progress_bar;

const BATCH_MESSAGES: usize = 500;
const BATCH_BYTES: usize = 1 << 20;
/// The largest message, with every character escaped.
const LONGEST_LINE: u64 = 7 << 20;

pub async fn export(api: &Regional<'_>, name: &str, file: Option<&Path>) -> Result<()> {
    let queue = api.get(&[name], json!({})).await?;
    let bar = progress_bar(
        ["ready", "in_flight", "delayed"].iter().filter_map(|count| queue[count].as_u64()).sum(),
    );
    let mut lines: BufWriter<Box<dyn Write>> = BufWriter::new(match file.filter(|file| *file != "-") {
        None => Box::new(io::stdout()),
        // An earlier export may be the only copy of its messages.
        Some(file) => Box::new(
            File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(file)
                .with_context(|| format!("cannot create {}", file.display()))?,
        ),
    });
    browse(api, &[name, "messages"], None, usize::MAX, |page| {
        bar.inc(page.len() as u64);
        Ok(page.iter().try_for_each(|message| writeln!(lines, "{message}"))?)
    })
    .await
    .context("the export is incomplete")?;
    let total = bar.position();
    bar.finish_and_clear();
    lines.flush()?;
    Ok(writeln!(io::stderr(), "Exported {}.", counted(total))?)
}

fn counted(messages: u64) -> String {
    format!("{messages} message{}", if messages == 1 { "" } else { "s" })
}

/// Reads the file twice: the gateway checks every message before any is sent.
pub async fn import(api: &Regional<'_>, name: &str, file: Option<&Path>, output: Output) -> Result<()> {
    let mut file = rereadable(file.filter(|file| *file != "-"))?;
    let mut total = 0;
    for dry_run in [true, false] {
        file.rewind()?;
        let (mut batches, bar) = (Batches::new(&file), progress_bar(total));
        while let Some((lines, messages)) = batches.next().context("nothing was sent")? {
            let request = json!({ "messages": messages, "dry_run": dry_run });
            api.send(Method::POST, &[name, "messages"], request).await.map_err(|error| {
                let culprit = error.downcast_ref().and_then(|refusal: &Refusal| lines.get(refusal.index?));
                let error =
                    culprit.map_or_else(|| anyhow!("{error:#}"), |line| anyhow!("line {line}: {error}"));
                error.context(match dry_run {
                    true => "nothing was sent".into(),
                    false => format!(
                        "the lines before {} were sent, and none after {}",
                        lines[0],
                        lines[lines.len() - 1]
                    ),
                })
            })?;
            bar.inc(lines.len() as u64);
        }
        total = bar.position();
        bar.finish_and_clear();
    }
    output.say(&json!({ "imported": total }), &format!("Imported {}.", counted(total)))
}

/// A pipe is copied to a temporary file first.
fn rereadable(path: Option<&Path>) -> Result<File> {
    let open = |path: &Path| File::open(path).with_context(|| format!("cannot read {}", path.display()));
    let mut source = open(path.unwrap_or("/dev/stdin".as_ref()))?;
    if source.metadata()?.is_file() {
        return Ok(source);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut source, &mut copy).context("cannot read the messages")?;
    Ok(copy)
}

struct Batches<'a> {
    reader: Box<dyn BufRead + 'a>,
    line_number: usize,
}

impl<'a> Batches<'a> {
    fn new(file: &'a File) -> Self {
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        Self { reader: Box::new(BufReader::new(decoded)), line_number: 0 }
    }

    /// The next messages, and the line of each.
    fn next(&mut self) -> Result<Option<(Vec<usize>, Vec<Value>)>> {
        let (mut lines, mut messages, mut bytes) = (Vec::new(), Vec::new(), 0);
        while messages.len() < BATCH_MESSAGES && bytes < BATCH_BYTES {
            self.line_number += 1;
            let (mut line, number) = (String::new(), self.line_number);
            let length = match self.reader.by_ref().take(LONGEST_LINE).read_line(&mut line) {
                Ok(0) => break,
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    bail!("line {number} is not UTF-8; save the file as UTF-8")
                }
                read => read?,
            };
            ensure!((length as u64) < LONGEST_LINE, "line {number} is longer than any message");
            if line.trim().is_empty() {
                continue;
            }
            let form = r#"each line must be one JSON object, such as {"body": "hello"}"#;
            let message = serde_json::from_str(&line)
                .map_err(|error| anyhow!("line {number}, column {}: {form}", error.column()));
            messages.push(Value::Object(message?));
            lines.push(number);
            bytes += length;
        }
        Ok((!lines.is_empty()).then_some((lines, messages)))
    }
}
