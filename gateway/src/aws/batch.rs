//! What the batch actions share. A single action is a batch of one.

use serde::{Deserialize, Serialize};

use super::parameter::is_plain_name;
use crate::aws::error::{self as errors, AwsError, Result};

const MOST_ENTRIES: usize = 10;

/// One result for each entry.
pub type Outcomes<T> = Vec<Result<T, AwsError>>;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Batch<E> {
    pub queue_url: Option<String>,
    pub topic_arn: Option<String>,
    entries: Option<Vec<E>>,
}

pub trait Entry {
    fn id(&self) -> Option<&str>;
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct BatchOutput<T> {
    successful: Vec<Succeeded<T>>,
    failed: Vec<Failed>,
}

#[derive(Serialize)]
struct Succeeded<T> {
    #[serde(rename = "Id")]
    id: String,
    #[serde(flatten)]
    output: T,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Failed {
    id: String,
    code: &'static str,
    message: String,
    sender_fault: bool,
}

impl<E: Entry> Batch<E> {
    /// The entries, if the batch as a whole is well formed.
    pub fn entries(&self) -> Result<&[E]> {
        let entries = self.entries.as_deref().unwrap_or_default();
        let is_repeat =
            |(index, entry): (usize, &E)| entries[..index].iter().any(|earlier| earlier.id() == entry.id());
        if entries.is_empty() {
            Err(errors::EMPTY_BATCH.because("A batch must have at least one entry."))
        } else if entries.len() > MOST_ENTRIES {
            Err(errors::TOO_MANY_ENTRIES.because(format!(
                "A batch has at most {MOST_ENTRIES} entries. This one has {}.",
                entries.len()
            )))
        } else if !entries.iter().all(|entry| entry.id().is_some_and(is_plain_name)) {
            Err(errors::INVALID_ENTRY_ID
                .because("An entry's Id must be 1 to 80 letters, digits, hyphens and underscores."))
        } else if entries.iter().enumerate().any(is_repeat) {
            Err(errors::REPEATED_ENTRY_ID.because("Two entries have the same Id."))
        } else {
            Ok(entries)
        }
    }

    pub fn output<T>(&self, outcomes: Outcomes<T>) -> BatchOutput<T> {
        let mut all = BatchOutput { successful: Vec::with_capacity(outcomes.len()), failed: Vec::new() };
        for (entry, outcome) in self.entries.iter().flatten().zip(outcomes) {
            let id = entry.id().unwrap_or_default().into();
            match outcome {
                Ok(output) => all.successful.push(Succeeded { id, output }),
                Err(AwsError { code, message, .. }) => {
                    all.failed.push(Failed { id, code: code.name, message, sender_fault: true })
                }
            }
        }
        all
    }
}

/// The outcome of a batch of one.
pub fn only<T>(mut outcomes: Outcomes<T>) -> Result<T> {
    Ok(outcomes.pop().unwrap_or_else(|| Err(errors::INTERNAL.error("The call gave no result.")))?)
}
