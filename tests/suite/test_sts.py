"""STS, and the guarded client that fetches issuers' keys."""

import base64
import json
import sys
import time
from dataclasses import replace

import httpx
import pytest

from harness.clients import Queue
from harness.issuer import Issuer
from harness.support import error_code, eventually, refused, run, unique


@pytest.fixture(scope="module")
def gateway(service):
    """One whose operator has allowed loopback."""
    gateway = service.add_gateway(
        POSTERN_OUTBOUND_ALLOW="127.0.0.1", POSTERN_OUTBOUND_CA_FILE=str(service.authority.file)
    )
    gateway.start()
    yield gateway
    gateway.stop()


@pytest.fixture
def issuer(service):
    with Issuer(service.authority.issue(service.directory / unique("issuer"), "127.0.0.1")) as issuer:
        yield issuer


def trust(account, url, *limits):
    arguments = [
        "trust",
        "create",
        "ci",
        "--account",
        account.name,
        "--issuer",
        url,
        "--audience",
        "postern",
        "--subject",
        "job:*",
    ]
    return account.gateway.cli(*arguments, *limits)["role_arn"]


def assume(account, role, token, **more):
    reply = account.client("sts").assume_role_with_web_identity(
        RoleArn=role, RoleSessionName="run", WebIdentityToken=token, **more
    )
    keys = reply["Credentials"]
    return replace(
        account, key_id=keys["AccessKeyId"], secret=keys["SecretAccessKey"], session_token=keys["SessionToken"]
    )


def test_get_caller_identity(service):
    account = service.first.new_account()
    identity = account.client("sts").get_caller_identity()
    assert (identity["Account"], identity["Arn"]) == (account.id, f"arn:aws:iam::{account.id}:user/{account.key_id}")


def test_the_sdks_own_credential_chain_trades_a_token(gateway, issuer, scratch):
    account = gateway.new_account()
    queue = Queue(account.sqs())
    (scratch / "token").write_text(issuer.token() + "\n")
    env = {
        "AWS_ENDPOINT_URL": gateway.url,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CA_BUNDLE": gateway.ca_file,
        "AWS_ROLE_SESSION_NAME": "pod",
        "AWS_ROLE_ARN": trust(account, issuer.url),
        "AWS_WEB_IDENTITY_TOKEN_FILE": str(scratch / "token"),
    }
    program = f"""import boto3
boto3.client("sqs").send_message(QueueUrl="{queue.url}", MessageBody="from a pod")
print(boto3.client("sts").get_caller_identity()["Arn"])"""
    assert (
        run(sys.executable, "-c", program, env=env).stdout.strip() == f"arn:aws:sts::{account.id}:assumed-role/ci/pod"
    )
    assert queue.bodies() == ["from a pod"]


def test_a_session_has_its_trusts_limits_and_ends_with_it(service, gateway, issuer):
    account = gateway.new_account()
    session = assume(account, trust(account, issuer.url, "--actions", "send"), issuer.token()).via(service.second)
    queue = Queue(account.sqs()).through(session.sqs())
    assert (error_code(queue.send), error_code(queue.receive)) == (None, "AccessDenied")
    for altered in ({"session_token": None}, {"session_token": service.token}, {"key_id": account.key_id}):
        assert error_code(queue.through(replace(session, **altered).sqs()).send) == "InvalidClientTokenId"
    assert gateway.api("GET", "/audit", token=session.session_token).status_code == 401
    gateway.cli("trust", "delete", "ci", "--account", account.name)
    trust(account, issuer.url)
    eventually(lambda: error_code(queue.send) == "InvalidClientTokenId", within=2)


def test_only_the_trusted_token_is_traded(gateway, issuer):
    account, secret = gateway.new_account(), b"k" * 32
    role = trust(account, issuer.url)
    issuer.published.append(
        {"kty": "oct", "kid": issuer.key_id, "k": base64.urlsafe_b64encode(secret).decode().rstrip("=")}
    )
    with Issuer() as impostor:
        impostor.key_id = issuer.key_id
        for code, token in [
            ("AccessDenied", issuer.token(sub="other")),
            ("InvalidIdentityToken", issuer.token(aud="other")),
            ("InvalidIdentityToken", issuer.token(nbf=int(time.time()) + 200)),
            ("ExpiredTokenException", issuer.token(exp=int(time.time()) - 200)),
            ("InvalidIdentityToken", issuer.token(secret, "HS256")),
            ("InvalidIdentityToken", impostor.token()),
            ("InvalidIdentityToken", impostor.token(iss=issuer.url)),
            ("InvalidIdentityToken", "not a token"),
        ]:
            with refused(code):
                assume(account, role, token)
        assert impostor.requests == []
    with refused("AccessDenied"):
        assume(account, role.replace(account.id, gateway.new_account().id), issuer.token())
    for more in ({"DurationSeconds": 43201}, {"Policy": json.dumps({})}):
        with refused("ValidationError"):
            assume(account, role, issuer.token(), **more)


def test_by_default_no_private_address_is_dialled(service, issuer):
    for url in (
        issuer.url,
        issuer.url.replace("127.0.0.1", "localhost"),
        issuer.url.replace("127.0.0.1", "[::ffff:127.0.0.1]"),
    ):
        account = service.first.new_account()
        with refused("IDPCommunicationError", saying="no public address"):
            assume(account, trust(account, url), issuer.token(iss=url))
    assert issuer.requests == []


@pytest.mark.parametrize(
    ("misbehave", "cause"),
    [
        (lambda handler: handler.reply(302, Location="/keys"), "status 302"),
        (lambda handler: handler.reply(200, " " * 300_000), "larger than"),
        (lambda handler: time.sleep(6), "in time"),
    ],
    ids=["redirect", "large", "slow"],
)
def test_a_fetch_follows_no_redirect_and_is_bounded(gateway, issuer, misbehave, cause):
    account, issuer.misbehave = gateway.new_account(), misbehave
    with refused("IDPCommunicationError", saying=cause):
        assume(account, trust(account, issuer.url), issuer.token())
    assert len(issuer.requests) == 1


def test_a_caller_that_hangs_up_does_not_end_the_fetch_for_others(gateway, issuer):
    def answer_slowly(handler):
        time.sleep(1)
        issuer.misbehave = None
        handler.do_GET()

    account, issuer.misbehave = gateway.new_account(), answer_slowly
    role = trust(account, issuer.url)
    form = {
        "Action": "AssumeRoleWithWebIdentity",
        "RoleArn": role,
        "RoleSessionName": "run",
        "WebIdentityToken": issuer.token(),
    }
    with gateway.http() as client, pytest.raises(httpx.ReadTimeout):
        client.post("/", data=form, timeout=0.5)
    assert assume(account, role, issuer.token()).session_token
