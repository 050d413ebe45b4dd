"""Deliveries that leave the topic's database: to HTTP endpoints, and to other regions."""

import base64
import hashlib
import json
import signal
import threading
import time
from xml.etree import ElementTree

import pytest
from botocore.exceptions import BotoCoreError, ClientError
from cryptography.hazmat.primitives import hashes
from mns.subscription import SubscriptionMeta
from mns.topic import TopicMessage, TopicMeta

from harness.protocols import mns, mns_queue, mns_refused
from harness.service import new_service
from harness.support import eventually, in_background, in_parallel, refused, unique
from harness.topics import Endpoint, Topic, fetch, verify

QUICK_RETRIES = {"healthyRetryPolicy": {"minDelayTarget": 1, "maxDelayTarget": 1, "numRetries": 2}}


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


service = pytest.fixture(new_service, scope="module", name="service")


def test_an_endpoint_confirms_is_served_and_can_be_restored(account, endpoint):
    topic = Topic(account)
    url = endpoint.url.replace("://", "://user:p%40ss@") + "/hook?a=b"
    assert (
        topic.sns.subscribe(TopicArn=topic.arn, Protocol="http", Endpoint=url)["SubscriptionArn"]
        == "pending confirmation"
    )
    push = endpoint.next()
    request = push.json()
    signed = ["Message", "MessageId", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type"]
    verify(
        request["SigningCertURL"],
        request["Signature"],
        "".join(f"{key}\n{request[key]}\n" for key in signed),
        hashes.SHA1(),
    )
    assert (push.path, push.headers["authorization"]) == (
        "/hook?a=b",
        "Basic " + base64.b64encode(b"user:p@ss").decode(),
    )
    assert "x-amz-sns-subscription-arn" not in push.headers
    topic.publish("too early")
    assert fetch(request["SubscribeURL"][:-1] + "x").status_code == 400
    assert fetch(request["SubscribeURL"]).is_success

    published = topic.publish("first")["MessageId"]
    push = endpoint.next()
    [listed] = topic.sns.list_subscriptions()["Subscriptions"]
    assert (push.json()["Message"], push.headers["content-type"]) == ("first", "text/plain; charset=UTF-8")
    assert (push.headers["x-amz-sns-message-id"], push.headers["x-amz-sns-subscription-arn"]) == (
        published,
        listed["SubscriptionArn"],
    )
    assert "user:****@" in listed["Endpoint"]

    assert fetch(push.json()["UnsubscribeURL"]).is_success
    farewell = endpoint.next().json()
    assert farewell["Type"] == "UnsubscribeConfirmation" and topic.sns.list_subscriptions()["Subscriptions"] == []
    topic.publish("missed")
    fetch(farewell["SubscribeURL"])
    topic.publish("restored")
    assert endpoint.next().json()["Message"] == "restored" and endpoint.pushes.empty()


def test_faults_are_retried_and_refusals_are_not_and_both_end_as_dead_letters(account, endpoint):
    topic = Topic(account)
    dead = topic.new_queue()
    policy = {**QUICK_RETRIES, "requestPolicy": {"headerContentType": "application/json"}}
    endpoint.join(
        topic, RawMessageDelivery=True, DeliveryPolicy=policy, RedrivePolicy={"deadLetterTargetArn": dead.arn}
    )
    endpoint.answer = lambda push: int(push.body)
    for status in ("503", "404", "204"):
        topic.publish(status)
    eventually(lambda: dead.counts()[0] == 2)
    pushes = list(endpoint.pushes.queue)
    assert sorted(push.body for push in pushes) == ["204", "404", "503", "503", "503"] and dead.bodies() == [
        "404",
        "503",
    ]
    assert (pushes[0].headers["x-amz-sns-rawdelivery"], pushes[0].headers["content-type"]) == (
        "true",
        "application/json",
    )
    eventually(lambda: len(topic.failures()) == 4)
    assert {key: topic.failures()[0][key] for key in ("attempt", "fate", "reason")} == {
        "attempt": 3,
        "fate": "dead_lettered",
        "reason": "the endpoint answered 503",
    }


def test_a_throttle_policy_paces_pushes(account, endpoint):
    topic = Topic(account)
    endpoint.join(topic, DeliveryPolicy={"throttlePolicy": {"maxReceivesPerSecond": 3}})
    started = time.monotonic()
    in_parallel(lambda _: topic.publish(), range(9))
    assert len([endpoint.next() for _ in range(9)]) == 9 and time.monotonic() - started >= 2


def test_endpoints_that_hang_hold_up_no_other_and_are_bounded(account, endpoint):
    topic, released = Topic(account), threading.Event()
    with Endpoint() as hanging:
        for n in range(40):
            hanging.join(topic, f"/{n}", RawMessageDelivery=True)
        endpoint.join(topic, RawMessageDelivery=True)
        hanging.answer = lambda push: released.wait(30) and 200
        for n in range(50):
            topic.publish(str(n))
        assert sorted(int(endpoint.next(10).body) for _ in range(50)) == list(range(50))
        assert hanging.pushes.qsize() <= 160
        topic.sns.delete_topic(TopicArn=topic.arn)
        released.set()


def test_only_public_addresses_unless_the_operator_allows_more(service, endpoint):
    account = service.first.new_account()
    topic = Topic(account)
    for host in ("127.0.0.1", "[::1]", "[::ffff:127.0.0.1]"):
        with refused("InvalidParameter", saying="not public"):
            topic.subscribe(endpoint.url.replace("127.0.0.1", host))
    topic.subscribe(endpoint.url.replace("127.0.0.1", "localhost"))
    assert "no public address" in eventually(topic.failures)[0]["reason"] and endpoint.pushes.empty()
    topic.sns.delete_topic(TopicArn=topic.arn)

    # Any gateway may relay, so the others must not.
    allowing = service.add_gateway(POSTERN_OUTBOUND_ALLOW="127.0.0.1", POSTERN_OUTBOUND_CA_FILE=service.first.ca_file)
    allowing.start()
    for gateway in (service.first, service.second):
        gateway.stop()
    with Endpoint(service.authority.issue(service.directory / "hook", "127.0.0.1")) as secure:
        topic = Topic(account.via(allowing))
        secure.join(topic, "/secret-path", RawMessageDelivery=True)
        topic.publish("over TLS")
        assert secure.next().body == "over TLS"
    for gateway in (service.first, service.second):
        gateway.start()
    allowing.stop()
    assert b"secret-path".hex() not in service.databases["us-east-1"].dump()


def test_another_region_gets_everything_in_order_once_it_is_back(service):
    account = service.first.new_account()
    topic = Topic(account, FifoTopic=True, ContentBasedDeduplication=True)
    near, far = topic.raw_queue(fifo=True), topic.raw_queue(account.sqs("eu-west-1"), fifo=True)
    bodies = [f"confidential {n}" for n in range(40)]
    with service.databases["eu-west-1"].stopped():
        for body in bodies:
            topic.publish(body, MessageGroupId="g")
        assert [message["Body"] for message in near.drain()] == bodies
        assert eventually(topic.failures)[0]["fate"] == "retrying"
        assert b"confidential".hex() not in service.databases["us-east-1"].dump()
    for gateway in (service.first, service.second):
        gateway.wait_until_ready()
    eventually(lambda: far.counts()[0] == 40, within=40)
    assert [message["Body"] for message in far.drain()] == bodies


def test_no_acknowledged_publish_is_missing_after_kill_9(service):
    account = service.first.new_account()
    topic, acknowledged = Topic(account), set()
    near = [topic.raw_queue() for _ in range(3)]
    far = topic.raw_queue(account.sqs("eu-west-1"))

    def publish_until_killed(_):
        try:
            while True:
                topic.publish(body := unique())
                acknowledged.add(body)
        except (BotoCoreError, ClientError):
            pass

    publishers = in_background(in_parallel, publish_until_killed, range(8))
    eventually(lambda: len(acknowledged) > 150)
    service.first.stop(signal.SIGKILL)
    publishers.result()
    service.first.start()
    first, *others = [{message["Body"] for message in queue.drain()} for queue in near]
    assert acknowledged <= first and others == [first, first]
    arrived = set()
    eventually(lambda: arrived.update(message["Body"] for message in far.drain()) or arrived == first, within=40)


def test_what_waits_in_an_outbox_is_encrypted_and_cleanup_takes_it(dev, endpoint):
    account = dev.new_account()
    topic = Topic(account)
    endpoint.join(topic)
    endpoint.answer = lambda push: 500
    topic.publish("secret")
    endpoint.next()
    [(waiting,)] = dev.sql(
        "select payload from message join store on store.id = store_id where account_id = %s", int(account.id)
    )
    assert b"secret" not in waiting
    dev.cli("account", "suspend", account.name, "--grace", "0s")
    eventually(
        lambda: (
            [region["finished_at"] is not None for region in dev.cli("account", "show", account.name)["cleanup"]]
            == [True, True]
        )
    )
    left = "select (select count(*) from subscription where subscriber = %s), count(*) from message join store on store.id = store_id where account_id = %s"
    assert dev.sql(left, int(account.id), int(account.id)) == [(0, 0)]


def mns_topic(account):
    topic = mns(account).get_topic(unique("t"))
    topic.create(TopicMeta())
    return topic


def test_mns_topics_and_subscriptions(account):
    topic, client = mns_topic(account), mns(account)
    topic.create(TopicMeta())
    with mns_refused("TopicAlreadyExist"):
        topic.create(TopicMeta(2048))
    topic.set_attributes(TopicMeta(2048, True))
    assert (topic.get_attributes().maximum_message_size, topic.get_attributes().logging_enabled) == (2048, True)
    with mns_refused("InvalidArgument"):
        topic.publish_message(TopicMessage("x" * 2049))
    assert client.list_topic()[0] == [f"{account.gateway.url}/topics/{topic.topic_name}"]

    endpoint = "acs:mns:cn-hangzhou:127:queues/jobs"
    for name in "abc":
        topic.get_subscription(name).subscribe(SubscriptionMeta(endpoint, filter_tag="red"))
    subscription = topic.get_subscription("a")
    with mns_refused("SubscriptionAlreadyExist"):
        subscription.subscribe(SubscriptionMeta(endpoint))
    subscription.set_attributes(SubscriptionMeta(notify_strategy="EXPONENTIAL_DECAY_RETRY"))
    read = subscription.get_attributes()
    assert (read.endpoint, read.filter_tag, read.notify_strategy, read.topic_owner) == (
        endpoint,
        "red",
        "EXPONENTIAL_DECAY_RETRY",
        account.id,
    )
    urls, marker = topic.list_subscription(ret_number=2)
    assert [url[-1] for url in urls + topic.list_subscription(marker=marker)[0]] == list("abc")
    with mns_refused("EndpointInvalid"):
        topic.get_subscription("d").subscribe(SubscriptionMeta("sms:directsms:anonymous"))
    subscription.unsubscribe()
    with mns_refused("SubscriptionNotExist"):
        subscription.get_attributes()
    topic.delete()
    with mns_refused("TopicNotExist"):
        topic.publish_message(TopicMessage("x"))


def test_mns_formats_and_tags_and_one_topic_for_both_protocols(account):
    topic, queues = mns_topic(account), {}
    for form, tag in [("XML", ""), ("JSON", "red"), ("SIMPLIFIED", "blue")]:
        queues[form] = mns_queue(account)
        meta = SubscriptionMeta(
            f"acs:mns:r:127:queues/{queues[form].queue_name}", notify_content_format=form, filter_tag=tag
        )
        topic.get_subscription(form).subscribe(meta)
    through_sns = Topic(account, topic.topic_name)
    sqs = through_sns.raw_queue()
    red = topic.publish_message(TopicMessage("<é>", "red"))
    topic.publish_message(TopicMessage("bare", "blue"))
    through_sns.publish("untagged")

    bodies = {
        form: [message.message_body for message in queue.batch_receive_message_with_str_body(16)]
        for form, queue in queues.items()
    }
    [notification] = map(json.loads, bodies["JSON"])
    assert (notification["Message"], notification["MessageId"], notification["MessageMD5"]) == (
        "<é>",
        red.message_id,
        red.message_body_md5,
    )
    assert (
        [ElementTree.fromstring(body).findtext("{*}Message") for body in bodies["XML"]]
        == sqs.bodies()
        == ["<é>", "bare", "untagged"]
    )
    assert bodies["SIMPLIFIED"] == ["bare"]


def test_an_mns_push_is_signed_and_retried_whatever_the_status(account, endpoint):
    topic, statuses = mns_topic(account), iter([404, 500, 204])
    endpoint.answer = lambda push: next(statuses)
    topic.get_subscription("hook").subscribe(SubscriptionMeta(endpoint.url, "EXPONENTIAL_DECAY_RETRY", "SIMPLIFIED"))
    started, published = time.monotonic(), topic.publish_message(TopicMessage("hello", "tag"))
    *_, push = [endpoint.next() for _ in range(3)]
    headers = push.headers
    assert time.monotonic() - started >= 3
    assert (push.path, push.body, headers["x-mns-message-id"], headers["x-mns-message-tag"]) == (
        "/notifications",
        "hello",
        published.message_id,
        "tag",
    )
    assert base64.b64decode(headers["content-md5"]).decode() == hashlib.md5(b"hello").hexdigest()
    own = "".join(f"{name}:{value}\n" for name, value in sorted(headers.items()) if name.startswith("x-mns-"))
    text = f"POST\n{headers['content-md5']}\n{headers['content-type']}\n{headers['date']}\n{own}/notifications"
    verify(base64.b64decode(headers["x-mns-signing-cert-url"]).decode(), headers["authorization"], text, hashes.SHA1())
