"""Signing in to the console, what each role reaches, and the rules of its cookie."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from harness.browser import MARKUP
from harness.clients import Queue
from harness.support import error_code, eventually, refused, unique

pytest_plugins = ["harness.browser"]
HEADER = {"X-Postern-Console": "1"}


def test_the_printed_link_signs_in_and_leaves_no_trace(console, dev):
    link = next(line.strip() for line in dev.process.stdout if "#token=" in line)
    console.page.goto(link)
    console.is_on("Queues")
    assert console.page.url.endswith("#/accounts/dev/us-east-1/queues")
    history = console.context.new_cdp_session(console.page).send("Page.getNavigationHistory")
    assert not any("token" in entry["url"] for entry in history["entries"])
    readable = console.page.evaluate("document.cookie + JSON.stringify([localStorage, sessionStorage])")
    assert link.split("=")[1] not in readable

    console.press("Sign out")
    console.is_on("Sign in to the console")
    assert console.context.cookies() == []
    console.page.goto(f"{console.url}#token=spoilt")
    console.sees("The token is refused")
    assert "token" not in console.page.url


def test_a_token_reaches_only_its_own_account(console, dev, account):
    other = dev.new_account()
    Queue(other.sqs(), "private")
    console.page.goto(dev.url)
    console.choose("Token")
    console.find("textbox", "Token").fill(dev.cli("token", "create", "--account", account.name)["token"])
    console.press("Sign in")
    console.is_on("Queues")
    expect(console.find("link", "Accounts")).to_have_count(0)

    pages = [f"accounts/{other.name}/us-east-1/{page}" for page in ("queues", "queues/private/messages", "keys")]
    for path in [*pages, f"accounts/{other.id}", "health"]:
        console.visit(path)
        console.is_on("No access")
        console.follow("Go to the start")
        console.is_on("Queues")
    # The server refuses too, whatever the page does.
    ask = "async ([path, headers]) => (await fetch(`/_/api/${path}`, { headers })).status"
    for path in [f"accounts/{other.name}/queues/private/messages", f"accounts/{other.id}/keys", "health"]:
        assert console.page.evaluate(ask, [path, HEADER]) == 403
    for path in ["nowhere", "%E0", f"accounts/{account.name}/us-east-1/queues/.."]:
        console.visit(path)
        console.is_on("Not found")


def test_a_limited_key(console, dev, account):
    for name in ("billing-runs", "payroll"):
        Queue(account.sqs("eu-west-1"), name)
    key = account.new_key("--actions", "read", "--prefixes", "billing-", "--regions", "eu-west-1")
    console.page.goto(console.url)
    console.fill({"Access key id": key.key_id, "Secret access key": "wrong"})
    console.press("Sign in")
    console.sees("The access key or its secret is wrong.")
    console.fill({"Secret access key": key.secret})
    console.press("Sign in")
    expect(console.rows("Queues").get_by_role("link")).to_have_text(["billing-runs"])
    expect(console.page.get_by_role("link", name=re.compile("Access keys|Usage"))).to_have_count(0)
    console.follow("billing-runs")
    console.is_on("billing-runs")
    expect(console.page.get_by_role("button", name=re.compile("Send|Pause"))).to_have_count(0)
    for page in ("keys", "usage", "queues/payroll"):
        console.visit(f"accounts/{account.name}/eu-west-1/{page}")
        console.is_on("No access")
        console.follow("Go to the start")
        console.is_on("Queues")

    dev.cli("key", "disable", key.key_id, "--account", account.name)
    console.follow("billing-runs")
    console.sees("Your session has ended")


def test_keys_and_usage(console, account):
    queue = Queue(account.sqs())
    console.enter(account, "keys")
    console.press("Create key")
    console.fill({"Description": MARKUP})
    console.field("send").check()
    console.press("Create key")
    key_id, secret = re.findall("='(.*?)'", console.find("region", "For a shell").inner_text())
    console.submit("Done")
    made = queue.through(replace(account, key_id=key_id, secret=secret).sqs())
    made.send()
    with refused("AccessDenied"):
        made.receive()

    row = console.rows("Access keys").filter(has_text=MARKUP)
    row.get_by_role("button", name="Disable").click()
    console.has_no_planted_markup()
    console.submit("Disable key")
    expect(row).to_contain_text("Disabled")
    assert error_code(made.send)
    row.get_by_role("button", name="Delete").click()
    console.submit("Delete key")
    expect(row).to_have_count(0)

    console.follow("Activity")
    console.press("key.create")
    console.sees("planted")
    console.has_no_planted_markup()
    console.submit("Close")
    console.follow("Usage")
    expect(console.find("progressbar", "Queues")).to_have_attribute("value", "1")
    with console.page.expect_download() as saving:
        console.press("Export CSV")
    assert account.id in saving.value.path().read_text()


def test_the_operator_creates_limits_suspends_and_deletes(console, dev):
    name = unique("acct")
    console.enter(path="accounts")
    console.press("Create account")
    console.fill({"Name": "No"})
    console.press("Create account")
    console.refuses("Name", "3 to 24")
    console.fill({"Name": name})
    console.press("Create account")
    console.submit("Done")
    console.fill({"Search accounts": name})
    console.follow(name)
    console.fill({"Queues": 1})
    console.press("Save changes")
    console.sees("Changes saved.")
    assert dev.cli("account", "show", name)["quotas"]["max_queues"] == 1

    def listing():
        return dev.api("GET", f"/accounts/{name}/queues", token=token).status_code

    token = dev.cli("token", "create", "--account", name)["token"]
    assert dev.api("POST", f"/accounts/{name}/queues", {"name": "theirs"}).is_success
    console.press("Suspend")
    console.submit("Suspend account")
    console.sees("Its requests are refused")
    assert listing() == 403
    console.press("Resume")
    console.follow("Open queues")
    expect(console.rows("Queues")).to_contain_text(["theirs"])
    eventually(lambda: listing() == 200)

    console.page.go_back()
    console.press("Delete account")
    console.fill({f"Type {name} to confirm": name})
    console.submit("Delete account")
    expect(console.rows("Cleanup")).to_have_count(2)
    console.follow("Audit log")
    console.sees("account.suspend")
    console.follow("Health")
    console.shows("Cells up", "2 of 2")


def test_a_page_says_when_it_is_out_of_date(console, account):
    console.enter(account)
    console.is_on("Queues")
    console.context.set_offline(True)
    console.refresh()
    console.sees("This page is not updating")
    console.context.set_offline(False)
    console.refresh()
    expect(console.page.get_by_text("This page is not updating")).to_have_count(0)


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
def test_the_cookie_works_only_from_the_consoles_pages(request, secure):
    gateway = request.getfixturevalue("service").first if secure else request.getfixturevalue("dev")
    account = gateway.new_account()
    credentials = {"access_key_id": account.key_id, "secret_access_key": account.secret}
    queues = f"/_/api/accounts/{account.name}/queues"
    with gateway.http() as client:
        assert client.post("/_/api/session", json=credentials).status_code == 403
        cookie, *flags = (
            client.post("/_/api/session", json=credentials, headers=HEADER).headers["set-cookie"].split("; ")
        )
        assert cookie.split("=")[0] == ("__Host-postern" if secure else "postern")
        assert set(flags) == {"Path=/", "HttpOnly", "SameSite=Strict", *(["Secure"] if secure else [])}

        def create(headers):
            return client.post(queues, json={"name": "made"}, headers={"Cookie": cookie, **headers}).status_code

        assert create({}) == 401
        for site in ("cross-site", "same-site"):
            assert create({**HEADER, "Sec-Fetch-Site": site}) == 401
        assert create({**HEADER, "Sec-Fetch-Site": "same-origin"}) == 201

        asking = {"Origin": "https://elsewhere.test", "Access-Control-Request-Method": "POST"}
        assert "access-control-allow-origin" not in client.options(queues, headers=asking).headers
        policy = client.get("/_/console").headers["content-security-policy"]
        assert "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_trusts(console, account):
    console.enter(account, "keys")
    console.sees("No trusts")
    console.press("Create trust")
    good = {"Name": "deploy", "Issuer": "https://login.example.com", "Audience": "postern", "Subject": "repo:*"}
    for label, bad, reason in [
        ("Name", "no spaces", "1 to 64 letters"),
        ("Issuer", "login", "https URL"),
        ("Audience", "a" * 600, "1 to 512 bytes"),
        ("Subject", "*", "only wildcards"),
    ]:
        console.fill({**good, label: bad})
        console.press("Create trust")
        console.refuses(label, reason)
    console.fill(good)
    console.submit("Create trust")
    expect(console.rows("Trusts")).to_contain_text(["repo:*"])
    console.rows("Trusts").get_by_role("button", name="Delete").click()
    console.submit("Delete trust")
    console.sees("No trusts")
