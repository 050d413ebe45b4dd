"""The admin API: its tokens, its document and its log."""

import time

import jsonschema
import jwt
import openapi_spec_validator
import pytest

from harness.issuer import Issuer
from harness.support import eventually, unique

TRUST = {"name": "ci", "issuer": "https://issuer.example.com", "audience": "postern", "subject": "job:*"}


@pytest.fixture
def document(service):
    with service.first.http() as client:
        return client.get("/_/api/openapi.json").json()


def every_call(account):
    """In an order that works: the method, the documented path, the real one, and a body."""
    base = f"/accounts/{account.name}"
    calls = [
        ("POST", "/accounts", {"name": unique("acct")}),
        ("GET", "/accounts", None),
        ("GET", "/accounts/{account}", None),
        ("PATCH", "/accounts/{account}/quotas", {"max_queues": None}),
        ("POST", "/accounts/{account}/keys", {"scope": {"actions": ["send"]}}),
        ("GET", "/accounts/{account}/keys", None),
        ("PATCH", "/accounts/{account}/keys/{item}", {"disabled": True}),
        ("DELETE", "/accounts/{account}/keys/{item}", None),
        ("POST", "/accounts/{account}/trusts", TRUST),
        ("GET", "/accounts/{account}/trusts", None),
        ("DELETE", "/accounts/{account}/trusts/{item}", None),
        ("POST", "/tokens", {"account": account.name}),
        ("POST", "/master-key/retire", None),
        ("GET", "/usage", None),
        ("GET", "/audit", None),
        ("POST", "/accounts/{account}/suspend", {}),
        ("POST", "/accounts/{account}/resume", None),
        ("DELETE", "/accounts/{account}", None),
    ]
    for method, path, body in calls:
        real = path.replace("/accounts/{account}", base).replace("{item}", account.key_id if "keys" in path else "ci")
        yield method, f"/_/api{path}", real + (f"?account={account.name}" if path in ("/usage", "/audit") else ""), body


def test_every_reply_fits_the_document(service, document):
    openapi_spec_validator.validate(document)
    account = service.first.new_account()
    account.sqs().list_queues()
    calls = list(every_call(account))
    assert {(method.lower(), path) for method, path, *_ in calls} == {
        (method, path) for path, item in document["paths"].items() for method in item
    }
    for method, path, real, body in calls:
        responses = document["paths"][path][method.lower()]["responses"]
        refusal, reply = service.first.api(method, real, body, token="wrong"), service.first.api(method, real, body)
        assert refusal.status_code == 401 and reply.is_success, reply.text
        for answer, documented in [(refusal, responses["default"]), (reply, responses[str(reply.status_code)])]:
            assert bool(answer.content) == ("content" in documented)
            if answer.content:
                schema = documented["content"]["application/json"]["schema"]
                jsonschema.validate(answer.json(), {**schema, "components": document["components"]})

    entries = service.second.cli("audit", "--account", account.id)
    assert [entry["action"] for entry in reversed(entries)] == [
        "account.create",
        "account.quota",
        "key.create",
        "key.disable",
        "key.delete",
        "trust.create",
        "trust.delete",
        "token.create",
        "account.suspend",
        "account.resume",
        "account.delete",
    ]
    assert {entry["actor"] for entry in entries} == {"operator:token"} and account.secret not in str(entries)


def test_an_accounts_token_reaches_only_that_account(service):
    own, other = service.first.new_account(), service.first.new_account()
    token = service.first.cli("token", "create", "--account", own.name)["token"]
    for method, _, real, body in every_call(other):
        assert service.second.api(method, real, body, token).status_code == 403, real
    allowed = [
        f"{method} {path}"
        for method, path, real, body in every_call(own)
        if service.second.api(method, real, body, token).is_success
    ]
    assert len(allowed) == 10 and not any(
        word in call for call in allowed for word in ("quotas", "suspend", "resume", "tokens")
    )
    assert {entry["account_id"] for entry in service.second.api("GET", "/audit", token=token).json()} == {own.id}
    service.second.cli("account", "suspend", own.name)
    assert service.second.api("GET", "/audit", token=token).status_code == 403


def test_bad_tokens_are_401(service):
    header, claims = (
        jwt.get_unverified_header(service.token),
        jwt.decode(service.token, options={"verify_signature": False}),
    )
    brief = service.first.cli("token", "create", "--operator", "--ttl", "2s")["token"]
    for token in (
        jwt.encode(claims, "k" * 32, headers=header),
        jwt.encode(claims, None, "none", {"kid": header["kid"]}),
        service.token[:-4],
    ):
        assert service.first.api("GET", "/accounts", token=token).status_code == 401
    with service.first.http() as client:
        assert client.get("/_/api/accounts").status_code == 401
    eventually(lambda: service.first.api("GET", "/accounts", token=brief).status_code == 401, within=5)


def test_bad_input_is_a_client_error(service):
    base = f"/accounts/{service.first.new_account().name}"
    for status, method, path, body in [
        (400, "POST", "/accounts", {"name": "a\0bc"}),
        (400, "POST", "/accounts", {"name": "123456789012"}),
        (400, "POST", "/accounts", {"nmae": "abc"}),
        (413, "POST", "/accounts", {"name": "a" * 100_000}),
        (404, "GET", "/accounts/a%00b", None),
        (400, "PATCH", f"{base}/quotas", {"max_queues": 0}),
        (400, "PATCH", f"{base}/quotas", {"colour": 1}),
        (400, "POST", f"{base}/suspend", {"grace_seconds": 2**63}),
        (400, "POST", f"{base}/keys", {"scope": {"regions": ["moon-1"]}}),
        (400, "POST", f"{base}/keys", {"description": "\0"}),
        (400, "DELETE", f"{base}/keys/%00", None),
        (400, "POST", f"{base}/trusts", {**TRUST, "subject": "*"}),
        (400, "POST", f"{base}/trusts", {**TRUST, "issuer": "file:///etc"}),
        (400, "GET", "/usage?from=yesterday", None),
        (404, "GET", "/nothing", None),
    ]:
        reply = service.first.api(method, path, body)
        assert reply.status_code == status and reply.json()["error"], path


def test_the_operators_issuer_with_key_rotation(service):
    account = service.first.new_account()
    with Issuer() as issuer:
        gateway = service.add_gateway(POSTERN_OIDC_ISSUER=issuer.url, POSTERN_OIDC_AUDIENCE="postern")
        gateway.start()

        def status(path="/accounts", **claims):
            return gateway.api("GET", path, token=issuer.token(**{"postern_role": ["operator"], **claims})).status_code

        assert status() == 200
        as_account = {"postern_role": None, "postern_account": account.name}
        assert (status(**as_account), status(f"/accounts/{account.id}", **as_account)) == (403, 200)
        for bad in (
            {"postern_role": "guest"},
            {"aud": "other"},
            {"aud": None},
            {"iss": None},
            {"exp": time.time() - 120},
            {"exp": None},
        ):
            assert status(**bad) == 401, bad
        old = issuer.token(postern_role="operator")
        issuer.rotate()
        eventually(lambda: status() == 200, within=10)
        assert gateway.api("GET", "/accounts", token=old).status_code == 401 and len(issuer.requests) <= 6
        gateway.stop()
