//! Queue attributes, to and from the engine's settings.

use std::ops::RangeInclusive;

use postern_engine::{Counts, Queue, Settings};

use super::{address, redrive};
use crate::aws::attribute::{Attributes, boolean, invalid_value, set_note};
use crate::aws::error::{self as errors, AwsError};
use crate::aws::permissions;
use crate::call::Call;
use crate::identity::POLICY_NOTE;

const KMS_KEY: &str = "sqs.KmsMasterKeyId";
const KMS_REUSE: &str = "sqs.KmsDataKeyReusePeriodSeconds";
const THROUGHPUT_LIMIT: &str = "sqs.FifoThroughputLimit";

pub const COUNTS: [&str; 3] = [
    "ApproximateNumberOfMessages",
    "ApproximateNumberOfMessagesNotVisible",
    "ApproximateNumberOfMessagesDelayed",
];

pub fn unknown(name: &str) -> AwsError {
    errors::INVALID_ATTRIBUTE_NAME.error(format!("Unknown Attribute {name:.100}."))
}

/// Every attribute that SQS knows, with its value if this queue has one.
pub fn read(call: &Call, queue: &Queue, counts: Option<Counts>) -> [(&'static str, Option<String>); 21] {
    fn shown(value: impl ToString) -> Option<String> {
        Some(value.to_string())
    }
    let (settings, ordering) = (&queue.settings, queue.settings.ordering);
    let note = |key: &str| settings.notes.get(key).cloned();
    [
        ("QueueArn", Some(address::arn(call, queue.owner.account, &queue.name))),
        (COUNTS[0], counts.and_then(|counts| shown(counts.ready))),
        (COUNTS[1], counts.and_then(|counts| shown(counts.in_flight))),
        (COUNTS[2], counts.and_then(|counts| shown(counts.delayed))),
        ("CreatedTimestamp", shown(queue.created_at.unix_seconds())),
        ("LastModifiedTimestamp", shown(queue.modified_at.unix_seconds())),
        ("VisibilityTimeout", shown(settings.visibility_seconds)),
        ("MaximumMessageSize", shown(settings.max_message_bytes)),
        ("MessageRetentionPeriod", shown(settings.retention_seconds)),
        ("DelaySeconds", shown(settings.delay_seconds)),
        ("ReceiveMessageWaitTimeSeconds", shown(settings.wait_seconds)),
        ("SqsManagedSseEnabled", shown(settings.encrypted && note(KMS_KEY).is_none())),
        ("KmsMasterKeyId", note(KMS_KEY)),
        ("KmsDataKeyReusePeriodSeconds", note(KMS_KEY).and(note(KMS_REUSE).or(shown(300)))),
        ("Policy", note(POLICY_NOTE)),
        ("RedrivePolicy", redrive::write_policy(call, queue)),
        ("RedriveAllowPolicy", note(redrive::ALLOW_POLICY_NOTE)),
        ("FifoQueue", ordering.and(shown(true))),
        ("ContentBasedDeduplication", ordering.and_then(|rules| shown(rules.deduplicate_by_content))),
        (
            "DeduplicationScope",
            ordering
                .and_then(|rules| shown(if rules.deduplicate_per_group { "messageGroup" } else { "queue" })),
        ),
        ("FifoThroughputLimit", ordering.and(note(THROUGHPUT_LIMIT).or(shown("perQueue")))),
    ]
}

/// `settings` with the attributes laid over them. Equal attributes give equal settings.
pub fn apply(call: &Call, mut settings: Settings, attributes: &Attributes) -> Result<Settings, AwsError> {
    for (name, value) in attributes {
        let number = |range: RangeInclusive<u32>| {
            let fitting = value.parse().ok().filter(|number| range.contains(number));
            fitting.ok_or_else(|| {
                invalid_value(
                    name,
                    format!("it must be a whole number from {} to {}", range.start(), range.end()),
                )
            })
        };
        let either = |no: &str, yes: &str| match value {
            _ if value == no || value == yes => Ok(value == yes),
            _ => Err(invalid_value(name, format!("it must be {no} or {yes}"))),
        };
        let notes = &mut settings.notes;
        match (name.as_str(), &mut settings.ordering) {
            ("VisibilityTimeout", _) => settings.visibility_seconds = number(0..=43_200)?,
            ("DelaySeconds", _) => settings.delay_seconds = number(0..=900)?,
            ("MaximumMessageSize", _) => settings.max_message_bytes = number(1024..=1 << 20)?,
            ("MessageRetentionPeriod", _) => settings.retention_seconds = number(60..=1_209_600)?,
            ("ReceiveMessageWaitTimeSeconds", _) => settings.wait_seconds = number(0..=20)?,
            ("Policy", _) => {
                set_note(notes, POLICY_NOTE, permissions::read_policy(postern_engine::Kind::QUEUE, value)?)
            }
            ("RedrivePolicy", _) => settings.dead_letter = redrive::read_policy(call, value)?,
            ("RedriveAllowPolicy", _) => {
                set_note(notes, redrive::ALLOW_POLICY_NOTE, redrive::read_allow_policy(value)?)
            }
            ("KmsDataKeyReusePeriodSeconds", _) => {
                set_note(
                    notes,
                    KMS_REUSE,
                    Some(number(60..=86_400)?)
                        .filter(|period| *period != 300)
                        .map(|period| period.to_string()),
                );
            }
            ("KmsMasterKeyId" | "SqsManagedSseEnabled", _) => {}
            ("FifoQueue", Some(_)) if boolean(name, value)? => {}
            ("FifoQueue", Some(_)) => return Err(invalid_value(name, "a queue's type cannot be changed")),
            ("ContentBasedDeduplication", Some(rules)) => {
                rules.deduplicate_by_content = boolean(name, value)?
            }
            ("DeduplicationScope", Some(rules)) => {
                rules.deduplicate_per_group = either("queue", "messageGroup")?
            }
            ("FifoThroughputLimit", Some(_)) => {
                set_note(
                    notes,
                    THROUGHPUT_LIMIT,
                    either("perQueue", "perMessageGroupId")?.then(|| value.clone()),
                );
            }
            _ => return Err(unknown(name)),
        }
    }
    if settings.notes.contains_key(THROUGHPUT_LIMIT)
        && !settings.ordering.is_some_and(|rules| rules.deduplicate_per_group)
    {
        return Err(invalid_value(
            "FifoThroughputLimit",
            "perMessageGroupId needs the DeduplicationScope messageGroup",
        ));
    }
    apply_encryption(&mut settings, attributes)?;
    Ok(settings)
}

/// A queue is encrypted while it has a KMS key or managed encryption, which exclude each other.
fn apply_encryption(settings: &mut Settings, attributes: &Attributes) -> Result<(), AwsError> {
    let asked = attributes
        .get("SqsManagedSseEnabled")
        .map(|value| boolean("SqsManagedSseEnabled", value))
        .transpose()?;
    let old_key = settings.notes.get(KMS_KEY);
    let key = match (attributes.get("KmsMasterKeyId").map(String::as_str), asked) {
        (Some(""), _) | (None, Some(true)) => None,
        (Some(_), Some(true)) => {
            return Err(errors::INVALID_ATTRIBUTE_NAME
                .error("A queue uses either SqsManagedSseEnabled or KmsMasterKeyId, not both."));
        }
        (Some(key), _) if key.len() > 2048 || !crate::xml::is_xml_text(key) => {
            return Err(invalid_value("KmsMasterKeyId", "it must be text of up to 2048 bytes"));
        }
        (Some(key), _) => Some(key.to_owned()),
        (None, _) => old_key.cloned(),
    };
    settings.encrypted = key.is_some() || asked.unwrap_or(settings.encrypted && old_key.is_none());
    set_note(&mut settings.notes, KMS_KEY, key);
    Ok(())
}

/// For settings that were changed other than through SQS.
pub fn drop_contradicted_notes(settings: &mut Settings) {
    if !settings.encrypted {
        settings.notes.remove(KMS_KEY);
    }
    if !settings.ordering.is_some_and(|rules| rules.deduplicate_per_group) {
        settings.notes.remove(THROUGHPUT_LIMIT);
    }
}
