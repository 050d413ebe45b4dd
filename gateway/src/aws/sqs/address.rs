//! Queue names, URLs and ARNs.

use postern_engine::{AccountId, Error, Kind, Queue};

use crate::aws::error::Result;
use crate::aws::parameter::is_plain_name;
use crate::call::Call;
use crate::identity::QueueName;

pub const ORDERED_SUFFIX: &str = ".fifo";
/// The names that [`is_queue_name`] accepts, for listing.
pub const NAME_PATTERN: &str = r"^([A-Za-z0-9_-]{1,80}|[A-Za-z0-9_-]{1,75}\.fifo)$";

pub fn is_queue_name(name: &str) -> bool {
    name.len() <= 80 && is_plain_name(name.trim_suffix(ORDERED_SUFFIX))
}

/// With no account, the caller's own.
pub fn named<'a>(call: &Call, account: Option<&str>, name: &'a str) -> Result<QueueName<'a>> {
    let account = account.map_or(Some(call.principal.account()), |text| text.parse().ok());
    let account = account.filter(|_| is_queue_name(name)).ok_or(Error::Missing(Kind::QUEUE))?;
    Ok(QueueName { account, kind: Kind::QUEUE, name })
}

/// Goes by the path alone, as AWS does, and takes a bare name too.
pub fn from_url<'a>(call: &Call, url: &'a Option<String>) -> Result<QueueName<'a>> {
    let url = url.as_deref().unwrap_or("");
    let path = url
        .split_once("://")
        .map_or(url, |(_, rest)| rest.split_once('/').unwrap_or_default().1)
        .trim_matches('/');
    let (account, name) = path.split_once('/').map_or((None, path), |(account, name)| (Some(account), name));
    named(call, account, name)
}

/// `None` unless it is the ARN of a queue in the call's region.
pub fn from_arn<'a>(call: &Call, arn: &'a str) -> Option<QueueName<'a>> {
    let (region, rest) = arn.strip_prefix("arn:aws:sqs:")?.split_once(':')?;
    let (account, name) = rest.split_once(':')?;
    named(call, Some(account), name).ok().filter(|_| region == call.region.name)
}

pub fn url(call: &Call, queue: &Queue) -> String {
    format!("{}/{}/{}", call.base_url(), queue.owner.account, queue.name)
}

pub fn arn(call: &Call, account: AccountId, name: &str) -> String {
    QueueName { account, kind: Kind::QUEUE, name }.arn(&call.region.name)
}
