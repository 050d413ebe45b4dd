"""Azure Queue Storage, through Microsoft's Python SDK."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from azure.core.credentials import AccessToken
from azure.storage.queue import (
    AccessPolicy,
    CorsRule,
    Metrics,
    QueueServiceClient,
    RetentionPolicy,
    generate_account_sas,
    generate_queue_sas,
)

from harness.protocols import azure, azure_raw, azure_refused, broken_xml
from harness.service import DOMAIN
from harness.support import eventually, unique

SOON = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=2)


@pytest.fixture
def queue(account):
    return azure(account).create_queue(unique())


def code_of(reply):
    assert f"<Code>{reply.headers['x-ms-error-code']}</Code>" in reply.text
    return reply.status_code, reply.headers["x-ms-error-code"]


def test_the_env_files_connection_string(dev):
    client = QueueServiceClient.from_connection_string(dev.env["AZURE_STORAGE_CONNECTION_STRING"])
    assert list(client.list_queues("none")) == [] and dev.url in client.secondary_endpoint
    assert azure(dev.account()).get_service_stats()["geo_replication"]["status"] == "live"


def test_queues_and_metadata(account):
    client, metadata = azure(account), {"CamelCase": "a  b", "k_1": "<&>", "k0": "", "K": "x"}
    queue = client.create_queue("jobs", metadata)
    assert queue.get_queue_properties().metadata == metadata
    assert (
        azure_raw(account, "PUT", "/plain").status_code == 201
        and azure_raw(account, "PUT", "/plain").status_code == 204
    )
    with azure_refused("QueueAlreadyExists", 409):
        client.create_queue("jobs")
    client.create_queue("jobs-2")
    pages = client.list_queues("jobs", include_metadata=True, results_per_page=1).by_page()
    listed = [[(item.name, set(item.metadata or {})) for item in page] for page in pages]
    assert listed == [[("jobs", set(metadata))], [("jobs-2", set())]]
    queue.set_queue_metadata({"Other": "1"})
    assert queue.get_queue_properties().metadata == {"Other": "1"}
    for code, bad in [("InvalidMetadata", {"1st": "a"}), ("MetadataTooLarge", {"a": "x" * 8192})]:
        with azure_refused(code, 400):
            queue.set_queue_metadata(bad)
    for code, name in [("OutOfRangeInput", "ab"), ("InvalidResourceName", "a--b"), ("InvalidResourceName", "Abc")]:
        with azure_refused(code, 400):
            client.create_queue(name)
    queue.delete_queue()
    for call in (queue.delete_queue, queue.peek_messages, lambda: queue.send_message("a")):
        with azure_refused("QueueNotFound", 404):
            call()


@pytest.mark.parametrize("text", [" <é😀&>\t\n ", "", "x" * 65536], ids=["marks", "empty", "largest"])
def test_a_message_from_put_to_delete(queue, text):
    sent = queue.send_message(text)
    assert sent.expires_on - sent.inserted_on == timedelta(days=7)
    [peeked], received = queue.peek_messages(32), queue.receive_message()
    assert [(m.id, m.content or "", m.dequeue_count, m.expires_on) for m in (peeked, received)] == [
        (sent.id, text, n, sent.expires_on) for n in (0, 1)
    ]
    assert queue.receive_message() is None and queue.get_queue_properties().approximate_message_count == 1
    with azure_refused("MessageNotFound", 404):
        queue.delete_message(sent)
    queue.delete_message(received)
    with azure_refused("MessageNotFound", 404):
        queue.delete_message(received)


def test_update_and_receipts(queue):
    sent, other = (
        queue.send_message("first", visibility_timeout=600),
        queue.send_message("other", visibility_timeout=600),
    )
    updated = queue.update_message(sent.id, sent.pop_receipt, content="second", visibility_timeout=600)
    queue.update_message(sent.id, updated.pop_receipt, visibility_timeout=0)
    received = queue.receive_message(visibility_timeout=1)
    assert (received.content, received.dequeue_count) == ("second", 1)
    for code, receipt in [
        ("MessageNotFound", updated.pop_receipt),
        ("MessageNotFound", other.pop_receipt),
        ("InvalidQueryParameterValue", "?"),
    ]:
        with azure_refused(code):
            queue.update_message(sent.id, receipt, content="third")
    eventually(queue.peek_messages)
    queue.delete_message(received)
    for _ in range(2):
        queue.clear_messages()
    assert queue.get_queue_properties().approximate_message_count == 0


def test_time_to_live(queue):
    brief, lasting = queue.send_message("brief", time_to_live=1), queue.send_message("lasting", time_to_live=-1)
    time.sleep(1.1)
    assert (
        [(m.content, m.expires_on.year) for m in queue.peek_messages(32)]
        == [("lasting", lasting.expires_on.year)]
        == [("lasting", 9999)]
    )
    with azure_refused("MessageNotFound"):
        queue.delete_message(brief)


def test_bad_requests(account, queue):
    path = f"/{queue.queue_name}/messages"
    queue.send_message("kept")
    for body in broken_xml("QueueMessage", "MessageText"):
        assert code_of(azure_raw(account, "POST", path, body)) == (400, "InvalidXmlDocument"), body[:80]
    for code, call in [
        ("RequestBodyTooLarge", lambda: queue.send_message("é" * 32769)),
        ("RequestBodyTooLarge", lambda: queue.send_message("x" * 3_000_000)),
        ("InvalidQueryParameterValue", lambda: queue.send_message("a", time_to_live=5, visibility_timeout=5)),
        ("InvalidQueryParameterValue", lambda: queue.send_message("a", time_to_live=0)),
        ("OutOfRangeQueryParameterValue", lambda: queue.receive_message(visibility_timeout=604801)),
        ("AuthenticationFailed", azure(replace(account, secret="AAAA")).get_service_properties),
    ]:
        with azure_refused(code):
            call()
    for expected, reply in [
        ((400, "InvalidUri"), azure_raw(account, "DELETE", f"{path}/")),
        ((400, "InvalidUri"), azure_raw(account, "DELETE", f"{path}?popreceipt=AAAA")),
        ((400, "MissingRequiredQueryParameter"), azure_raw(account, "DELETE", f"{path}/id")),
        ((400, "OutOfRangeQueryParameterValue"), azure_raw(account, "GET", f"{path}?numofmessages=33")),
        ((405, "UnsupportedHttpVerb"), azure_raw(account, "PUT", path)),
        ((400, "UnsupportedQueryParameter"), azure_raw(account, "POST", "/?restype=service&comp=userdelegationkey")),
        ((400, "InvalidHeaderValue"), azure_raw(account, "GET", path, **{"x-ms-version": "new"})),
        (
            (403, "AuthenticationFailed"),
            azure_raw(account, "GET", path, **{"x-ms-date": "Wed, 01 Jan 2020 00:00:00 GMT"}),
        ),
    ]:
        assert code_of(reply) == expected
    with account.gateway.http() as client:
        assert code_of(client.get(f"/{account.name}{path}", headers={"x-ms-version": "2026-10-06"})) == (
            401,
            "NoAuthenticationInformation",
        )
    assert [message.content for message in queue.peek_messages(32)] == ["kept"]


def test_a_queues_sas(account, queue):
    def using(name=queue.queue_name, key=account, **terms):
        terms = {"permission": "a", "expiry": SOON, **terms}
        return azure(account, generate_queue_sas(account.name, name, key.secret, **terms)).get_queue_client(
            queue.queue_name
        )

    using(ip="127.0.0.0-127.0.0.9", protocol="https,http").send_message("a")
    assert using(permission="r").peek_messages()[0].content == "a"
    for code, call in [
        ("AuthorizationPermissionMismatch", using().peek_messages),
        (
            "AuthorizationPermissionMismatch",
            using(permission="p", key=account.new_key("--actions", "send")).receive_message,
        ),
        ("AuthorizationFailure", using(permission="raup").clear_messages),
        ("AuthorizationSourceIPMismatch", using(ip="192.0.2.1").peek_messages),
        ("AuthorizationProtocolMismatch", using(protocol="https").peek_messages),
        ("AuthenticationFailed", using("other").peek_messages),
        ("AuthenticationFailed", using(expiry=SOON - timedelta(1)).peek_messages),
        ("AuthenticationFailed", using(start=SOON).peek_messages),
    ]:
        with azure_refused(code, 403):
            call()

    queue.set_queue_access_policy({"readers": AccessPolicy("r", SOON), "bare": None})
    policies = queue.get_queue_access_policy()
    assert (policies["readers"].permission, policies["readers"].start, set(policies)) == (
        "r",
        None,
        {"readers", "bare"},
    )
    stored = using(policy_id="readers", permission=None, expiry=None)
    assert stored.peek_messages()
    for code, call in [
        ("AuthorizationPermissionMismatch", stored.receive_message),
        ("InvalidQueryParameterValue", using(policy_id="readers").peek_messages),
    ]:
        with azure_refused(code):
            call()
    queue.set_queue_access_policy({})
    with azure_refused("AuthenticationFailed"):
        stored.peek_messages()


def test_an_accounts_sas(account):
    def using(types, permission, **more):
        return azure(account, generate_account_sas(account.name, account.secret, types, permission, SOON, **more))

    queue = using("sco", "rwdlaup").create_queue("jobs")
    queue.update_message(queue.send_message("a"), visibility_timeout=0)
    queue.clear_messages()
    assert [item.name for item in using("s", "l").list_queues()] == ["jobs"]
    for code, call in [
        ("AuthorizationResourceTypeMismatch", lambda: using("so", "w").create_queue("more")),
        ("AuthorizationPermissionMismatch", lambda: using("c", "r").delete_queue("jobs")),
        ("AuthorizationServiceMismatch", using("s", "r", services="b").get_service_properties),
        ("AuthorizationFailure", queue.get_queue_access_policy),
    ]:
        with azure_refused(code, 403):
            call()


def test_service_properties_and_cors(account, queue):
    def preflight(origin="https://app.test", method="GET", headers="x-ms-version"):
        with account.gateway.http() as http:
            wanted = {
                "Origin": origin,
                "Access-Control-Request-Method": method,
                "Access-Control-Request-Headers": headers,
            }
            return http.options(f"/{account.name}/any", headers=wanted)

    client = azure(account)
    assert client.get_service_properties()["cors"] == [] and code_of(preflight()) == (403, "CorsPreflightFailure")
    rule = CorsRule(
        ["https://app.test"],
        ["GET"],
        allowed_headers=["x-ms-*"],
        exposed_headers=["x-ms-request-id"],
        max_age_in_seconds=60,
    )
    client.set_service_properties(cors=[rule])
    client.set_service_properties(
        hour_metrics=Metrics(enabled=True, include_apis=True, retention_policy=RetentionPolicy(True, 5))
    )
    properties = client.get_service_properties()
    assert (properties["cors"][0].allowed_origins, properties["hour_metrics"].retention_policy.days) == (
        "https://app.test",
        5,
    )
    assert preflight().headers["access-control-max-age"] == "60"
    assert {
        preflight(**bad).status_code
        for bad in ({"origin": "https://other.test"}, {"method": "PUT"}, {"headers": "cookie"})
    } == {403}
    for origin, exposed in [("https://app.test", "x-ms-request-id"), ("https://other.test", None)]:
        reply = azure_raw(account, "GET", f"/{queue.queue_name}/messages", Origin=origin)
        assert (reply.status_code, reply.headers.get("access-control-expose-headers")) == (200, exposed)
        assert ("access-control-allow-origin" in reply.headers) == bool(exposed)
    with azure_refused("InvalidXmlDocument"):
        client.set_service_properties(cors=[rule] * 6)


class Token:
    def __init__(self, token):
        self.token = token

    def get_token(self, *_, **__):
        return AccessToken(self.token, int(time.time()) + 3600)


def test_host_style_bearer_tokens_quotas_and_suspension(service):
    account, other = service.first.new_account(messages_per_second=1), service.first.new_account()
    token, foreign = (
        service.first.cli("token", "create", "--account", each.name)["token"] for each in (account, other)
    )
    far = azure(
        account, url=f"http://{account.name}.queue.eu-west-1.{DOMAIN}:{service.second.plain_port}"
    ).create_queue("far")
    assert (
        len(account.sqs("eu-west-1").list_queues()["QueueUrls"]) == 1
        and list(azure(account, Token(token)).list_queues()) == []
    )
    for code, bad in [
        ("AuthorizationPermissionMismatch", foreign),
        ("AuthorizationPermissionMismatch", service.token),
        ("InvalidAuthenticationInfo", "x"),
    ]:
        with azure_refused(code):
            azure(account, Token(bad)).get_service_properties()
    with service.first.http() as client:
        headers = {"Authorization": f"Bearer {token}", "x-ms-version": "2026-10-06"}
        assert code_of(client.get(f"{service.first.plain_url}/{account.name}?comp=list", headers=headers)) == (
            403,
            "AuthenticationFailed",
        )
    with azure_refused("ServerBusy", 503):
        for _ in range(5):
            far.send_message("a")
    service.first.cli("account", "suspend", account.name)
    assert code_of(azure_raw(account, "GET", "/?comp=list")) == (403, "AccountIsDisabled")


def test_a_consumer_extends_a_lease_even_at_the_storage_quota_but_cannot_rewrite(dev):
    account = dev.new_account(max_stored_bytes=1000)
    azure(account).create_queue("jobs").send_message("x" * 900)
    queue = azure(account.new_key("--actions", "consume")).get_queue_client("jobs")
    extended = queue.update_message(queue.receive_message(), visibility_timeout=60)
    with azure_refused("AuthorizationPermissionMismatch"):
        queue.update_message(extended, content="forged")
    with azure_refused("QuotaExceeded"):
        azure(account).get_queue_client("jobs").update_message(extended, content="x" * 2000)


def test_an_expired_sas_spends_no_quota(dev):
    account = dev.new_account(requests_per_second=1)
    expired = azure(account, generate_account_sas(account.name, account.secret, "s", "r", "2020-01-01"))
    for _ in range(3):
        with azure_refused("AuthenticationFailed"):
            expired.get_service_properties()
    azure(account).get_service_properties()
