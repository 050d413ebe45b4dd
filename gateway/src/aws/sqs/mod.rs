//! Amazon SQS. Each action is written once, for both wire formats.

mod address;
mod attributes;
mod move_tasks;
mod queues;
mod receive;
mod redrive;
mod send;
mod settle;
mod tags;

pub use address::{ORDERED_SUFFIX, is_queue_name};
pub use attributes::drop_contradicted_notes;
pub use redrive::check_target as check_dead_letter_target;

use super::error::Result;
use super::query::Member;
use super::query::Shape::{self, Integer, List, Map, ReplyList};
use super::wire::{Input, Members, Service, Wire, unknown_action};
use crate::call::Call;
use crate::server::Response;

const fn member(name: &'static str, spelling: &'static str, shape: Shape) -> Member {
    Member { name, spelling, shape }
}

const fn integer(name: &'static str) -> Member {
    member(name, name, Integer)
}

pub static SERVICE: Service = Service {
    name: "sqs",
    xml_namespace: r#" xmlns="http://queue.amazonaws.com/doc/2012-11-05/""#,
    json_target: Some("AmazonSQS."),
    members: &[
        integer("DelaySeconds"),
        integer("MaxNumberOfMessages"),
        integer("MaxNumberOfMessagesPerSecond"),
        integer("MaxResults"),
        integer("VisibilityTimeout"),
        integer("WaitTimeSeconds"),
        member("Attributes", "Attribute", Map("Name")),
        member("MessageAttributes", "MessageAttribute", Map("Name")),
        member("MessageSystemAttributes", "MessageSystemAttribute", Map("Name")),
        member("Tags", "Tag", Map("Key")),
        member("Actions", "ActionName", List),
        member("AttributeNames", "AttributeName", List),
        member("AWSAccountIds", "AWSAccountId", List),
        member("Entries", "*RequestEntry", List),
        member("MessageAttributeNames", "MessageAttributeName", List),
        member("MessageSystemAttributeNames", "MessageSystemAttributeName", List),
        member("TagKeys", "TagKey", List),
        member("Failed", "BatchResultErrorEntry", ReplyList),
        member("Messages", "Message", ReplyList),
        member("Results", "*ResultEntry", ReplyList),
        member("Successful", "*ResultEntry", ReplyList),
        member("QueueUrls", "QueueUrl", ReplyList),
        member("queueUrls", "QueueUrl", ReplyList),
    ],
};

pub async fn serve(
    call: &Call<'_>,
    Input { action, mut members }: Input<'_>,
    wire: &Wire,
) -> Result<Response> {
    let path = call.request.head.uri.path();
    if let Members::Query(members) = &mut members
        && !path.trim_matches('/').is_empty()
    {
        if matches!(&*action, "CreateQueue" | "ListQueues") {
            return Err(unknown_action(&action));
        }
        members.entry("QueueUrl").or_insert(path.into());
    }
    super::wire::actions! { call, action, members, wire;
        "SendMessage" => send::send_message,
        "SendMessageBatch" => send::send_message_batch,
        "ReceiveMessage" => receive::receive_message,
        "DeleteMessage" => settle::delete_message,
        "DeleteMessageBatch" => settle::delete_message_batch,
        "ChangeMessageVisibility" => settle::change_visibility,
        "ChangeMessageVisibilityBatch" => settle::change_visibility_batch,
        "CreateQueue" => queues::create_queue,
        "DeleteQueue" => queues::delete_queue,
        "PurgeQueue" => queues::purge_queue,
        "GetQueueUrl" => queues::get_queue_url,
        "ListQueues" => queues::list_queues,
        "ListDeadLetterSourceQueues" => queues::list_dead_letter_source_queues,
        "GetQueueAttributes" => queues::get_queue_attributes,
        "SetQueueAttributes" => queues::set_queue_attributes,
        "TagQueue" => tags::tag_queue,
        "UntagQueue" => tags::untag_queue,
        "ListQueueTags" => tags::list_queue_tags,
        "AddPermission" => queues::add_permission,
        "RemovePermission" => queues::remove_permission,
        "StartMessageMoveTask" => move_tasks::start,
        "ListMessageMoveTasks" => move_tasks::list,
        "CancelMessageMoveTask" => move_tasks::cancel,
    }
}
