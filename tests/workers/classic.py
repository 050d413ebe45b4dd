"""Looks a queue up by name, waits for messages, and prints and deletes them."""

import sys

import boto3

queue = boto3.resource("sqs", endpoint_url=sys.argv[1]).get_queue_by_name(QueueName=sys.argv[2])
print(queue.meta.client.meta.service_model.protocol, flush=True)
for message in queue.receive_messages(
    AttributeNames=["All"], MessageAttributeNames=["All"], MaxNumberOfMessages=5, WaitTimeSeconds=20
):
    print(
        message.body, message.message_attributes["author"]["StringValue"], message.attributes["ApproximateReceiveCount"]
    )
    message.delete()
