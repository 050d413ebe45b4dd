//! A topic's attributes, to and from the engine's settings.

use postern_engine::Settings;
use serde::Deserialize;
use serde_json::{Value, json};

use super::address::{topic_arn, topic_named};
use super::{TOPIC, delivery_policy, invalid};
use crate::aws::attribute::{Attributes, boolean, set_note};
use crate::aws::error::{AwsError, Result};
use crate::aws::parameter::required;
use crate::aws::permissions;
use crate::call::Call;
use crate::identity::{Action, POLICY_NOTE};
use crate::xml::is_xml_text;

/// The attribute `X` is kept in the note `sns.X`.
pub const NOTE_PREFIX: &str = "sns.";
pub const SIGNATURE_VERSION: &str = "sns.SignatureVersion";

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Input {
    topic_arn: Option<String>,
    attribute_name: Option<String>,
    #[serde(default)]
    attribute_value: String,
}

fn is_stored_only(name: &str) -> bool {
    let feedback = ["HTTP", "SQS", "Lambda", "Firehose", "Application"]
        .iter()
        .find_map(|channel| name.strip_prefix(channel));
    matches!(name, "DisplayName" | "KmsMasterKeyId")
        || matches!(
            feedback,
            Some("SuccessFeedbackRoleArn" | "SuccessFeedbackSampleRate" | "FailureFeedbackRoleArn")
        )
}

/// An empty value removes an attribute that can be absent.
pub fn apply(mut settings: Settings, name: &str, value: &str) -> Result<Settings, AwsError> {
    let refuse = |reason: &str| invalid(format!("{name} Reason: {reason}"));
    let one_of = |allowed: [&str; 2]| match allowed.contains(&value) {
        true => Ok(value.to_owned()),
        false => Err(refuse(&format!("it must be {}", allowed.join(" or ")))),
    };
    let stored = match (name, &mut settings.ordering) {
        ("Policy", _) => {
            set_note(&mut settings.notes, POLICY_NOTE, permissions::read_policy(TOPIC, value)?);
            return Ok(settings);
        }
        ("ContentBasedDeduplication", Some(rules)) => {
            rules.deduplicate_by_content = boolean(name, value)?;
            return Ok(settings);
        }
        ("FifoThroughputScope", Some(rules)) => {
            rules.deduplicate_per_group = value == "MessageGroup";
            one_of(["Topic", "MessageGroup"])?
        }
        ("MaximumMessageSize", _) => {
            let size = value.parse().ok().filter(|size| (1024..=1 << 20).contains(size));
            settings.max_message_bytes = size.ok_or_else(|| refuse("it must be from 1024 to 1048576"))?;
            settings.max_message_bytes.to_string()
        }
        ("DeliveryPolicy", _) => delivery_policy::read_for_topic(value).map_err(|reason| refuse(&reason))?,
        ("SignatureVersion", _) => one_of(["1", "2"])?,
        ("TracingConfig", _) => one_of(["PassThrough", "Active"])?,
        ("ArchivePolicy", _) if matches!(value, "" | "{}") => String::new(),
        ("ArchivePolicy", _) => {
            return Err(refuse("archive and replay are not supported; a stream keeps its messages"));
        }
        _ if !is_stored_only(name) => return Err(invalid("AttributeName")),
        _ if value.len() > 2048 || !is_xml_text(value) => {
            return Err(refuse("it must be text of up to 2048 bytes"));
        }
        _ => value.into(),
    };
    set_note(
        &mut settings.notes,
        &[NOTE_PREFIX, name].concat(),
        Some(stored).filter(|text| !text.is_empty()),
    );
    Ok(settings)
}

pub async fn get(call: &Call<'_>, input: Input) -> Result<Value> {
    call.on_queue(Action::GetTopicAttributes, topic_named(call, &input.topic_arn)?, |topic| async move {
        let counts = topic.cell().subscription_counts(&[&topic]).await?.pop().unwrap_or_default();
        let ordering = topic.settings.ordering;
        let fixed = [
            ("TopicArn", Some(topic_arn(&topic))),
            ("Owner", Some(topic.owner.account.to_string())),
            ("DisplayName", Some(String::new())),
            ("Policy", Some(permissions::policy_of(&topic).to_string())),
            ("EffectiveDeliveryPolicy", Some(delivery_policy::effective_for_topic(&topic))),
            ("SubscriptionsConfirmed", Some(counts.confirmed.to_string())),
            ("SubscriptionsPending", Some(counts.pending.to_string())),
            ("SubscriptionsDeleted", Some("0".into())),
            ("FifoTopic", ordering.map(|_| "true".into())),
            ("ContentBasedDeduplication", ordering.map(|rules| rules.deduplicate_by_content.to_string())),
        ];
        Ok(json!({ "Attributes": with_notes(fixed, &topic.settings.notes) }))
    })
    .await
}

/// The attributes that are present, with those kept in notes laid over them.
pub fn with_notes(
    fixed: impl IntoIterator<Item = (&'static str, Option<String>)>,
    notes: &postern_engine::Notes,
) -> Attributes {
    let noted =
        notes.iter().filter_map(|(key, value)| Some((key.strip_prefix(NOTE_PREFIX)?.into(), value.clone())));
    fixed.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).chain(noted).collect()
}

pub async fn set(call: &Call<'_>, input: Input) -> Result<()> {
    let (name, value) = (required("AttributeName", &input.attribute_name)?, &input.attribute_value);
    call.on_queue(Action::SetTopicAttributes, topic_named(call, &input.topic_arn)?, |topic| async move {
        Ok(topic.cell().set_settings(&topic, &apply(topic.settings.clone(), name, value)?).await?)
    })
    .await
}
