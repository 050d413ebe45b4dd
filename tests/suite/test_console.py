"""Queues in the console, from creating one to redriving its dead letters."""

import json
import re
import time

from playwright.sync_api import expect

from harness.browser import MARKUP
from harness.clients import Queue, text_attributes
from harness.support import eventually

pytest_plugins = ["harness.browser"]


def settings_of(account, name):
    return account.gateway.api("GET", f"/accounts/{account.name}/queues/{name}").json()["settings"]


def test_create_send_browse_poll_and_delete(console, account):
    console.enter(account)
    console.sees("No queues in us-east-1")
    console.press("Create queue")
    console.fill({"Name": "no spaces"})
    console.press("Create queue")
    console.refuses("Name", "It must be 1 to 80 letters")
    console.dialog.get_by_text("Settings", exact=True).click()
    console.fill({"Name": "orders", "Visibility timeout": 50_000})
    console.press("Create queue")
    console.refuses("Visibility timeout", "from 0 to 43200 seconds")
    console.fill({"Visibility timeout": 2})
    console.field("Unit of visibility timeout").select_option("minutes")
    console.submit("Create queue")
    console.is_on("orders")
    assert settings_of(account, "orders")["visibility_seconds"] == 120

    console.follow("Messages")
    console.sees("This queue is empty")
    console.press("Send message")
    console.press("Add attribute")
    console.fill({"Body": MARKUP, "Attribute name": "note", "Attribute value": MARKUP})
    console.submit("Send")
    console.shows("Ready", 1)
    console.press(MARKUP)
    expect(console.find("region", "Body")).to_have_text(MARKUP)
    expect(console.rows("Attribute")).to_contain_text([MARKUP])
    console.has_no_planted_markup()
    console.submit("Close")

    console.follow("Poll")
    console.press("Poll")
    expect(console.rows("Received messages")).to_have_count(1)
    console.shows("In flight", 1)
    console.press("Delete")
    console.submit("Delete message")
    console.shows("In flight", 0)

    console.follow("Settings")
    console.press("Delete queue")
    console.press("Delete queue")
    console.refuses("Type orders to confirm", "not its name")
    console.fill({"Type orders to confirm": "orders"})
    console.submit("Delete queue")
    console.sees("No queues in us-east-1")


def test_dead_letters_and_redrives(console, account):
    dead, jobs = Queue(account.sqs(), "jobs-dead"), Queue(account.sqs(), "jobs")
    console.enter(account, "queues/jobs/dead-letters")
    console.follow("Choose one in the settings")
    console.field("Dead-letter queue").check()
    console.fill({"Move to": "missing", "After": 1})
    console.press("Save changes")
    console.refuses("Move to", "exist")
    console.fill({"Move to": dead.name})
    console.press("Save changes")
    console.sees("Changes saved.")
    jobs.fill(4)
    eventually(lambda: not jobs.receive(hide=0) and dead.counts()[0] == 4)

    console.follow("Dead letters")
    console.follow("Inspect and redrive them")
    expect(console.rows("Dead letters")).to_have_count(4)
    console.rows("Dead letters").first.get_by_role("button", name="Redrive").click()
    expect(console.rows("Dead letters")).to_have_count(3)
    assert jobs.counts()[0] == 1
    console.press("Redrive all")
    for destination, reason in [("missing", "no queue named missing"), (dead.name, "another queue")]:
        console.fill({"Destination": destination})
        console.press("Start redrive")
        console.refuses("Destination", reason)
    console.fill({"Destination": ""})
    console.submit("Start redrive")
    expect(console.rows("Redrives")).to_contain_text([re.compile("Completed.*3 of 3")])
    console.sees("No dead letters")
    assert sorted(message["Body"] for message in jobs.drain()) == ["0", "1", "2", "3"]


def test_controls_and_a_refresh_that_disturbs_nothing(console, account):
    queue = Queue(account.sqs())
    console.enter(account, f"queues/{queue.name}/settings")
    console.press("Pause")
    expect(console.field("Paused")).to_be_checked()
    console.field("Retry backoff").check()
    console.fill({"First wait": 3, "Rate limit": 25})

    queue.send()
    queue.set(DelaySeconds=7)
    console.shows("Ready", 1)
    expect(console.field("Rate limit")).to_be_focused()
    assert queue.receive() == []
    console.press("Save changes")
    console.sees("Changes saved.")
    saved = settings_of(account, queue.name)
    assert saved["backoff"] == {"first_seconds": 3, "longest_seconds": 900}
    assert (saved["deliveries_per_second"], saved["paused"], saved["delay_seconds"]) == (25, True, 7)
    console.press("Resume")
    assert queue.bodies(wait=5) == ["hello"]


def test_browsing_by_state_and_purging(console, account):
    queue = Queue(account.sqs())
    queue.send("taken")
    queue.receive()
    queue.send("later", DelaySeconds=900)
    queue.fill(25)
    console.enter(account, f"queues/{queue.name}/messages")
    for state, body in [("In flight", "taken"), ("Delayed", "later")]:
        console.choose(state)
        expect(console.rows("Messages").get_by_role("button")).to_have_text([body])
    console.choose("Ready")
    expect(console.rows("Messages")).to_have_count(20)
    console.press("Next")
    expect(console.rows("Messages")).to_have_count(5)
    assert queue.counts() == (25, 1, 1)
    console.choose("All")
    console.press("Purge")
    console.submit("Purge queue")
    console.sees("This queue is empty")


def test_json_is_laid_out_unaltered_and_large_bodies_stay_quick(console, account):
    queue = Queue(account.sqs())
    exact = r'{"z":12345678901234567890,"2":1.50,"1":[{ },"a\",\u00e9"]}'
    large = {"wide": json.dumps([1] * 349_000), "deep": "[" * 500_000 + "]" * 500_000, "flat": "x" * (1 << 20)}
    queue.send(exact, MessageAttributes=text_attributes(long="y" * 500_000))
    for body in large.values():
        queue.send(body)
    console.enter(account, f"queues/{queue.name}/messages")
    console.press(exact)
    laid_out = '{\n  "z": 12345678901234567890,\n  "2": 1.50,\n  "1": [\n    {},\n    "a\\",\\u00e9"\n  ]\n}'
    assert console.find("region", "Body").text_content() == laid_out
    console.choose("Raw")
    assert console.find("region", "Body").text_content() == exact
    console.submit("Close")

    for name, body in large.items():
        started = time.monotonic()
        console.press(body[:200].strip())
        console.sees(f"of {len(body):,} characters")
        with console.page.expect_download() as saving:
            console.press("Download body")
        assert time.monotonic() - started < 5, name
        assert saving.value.path().read_text() == body
        console.submit("Close")


def test_search_paging_and_regions(console, account):
    sqs = account.sqs()
    for number in range(27):
        Queue(sqs, f"shard-{number:02}")
    Queue(account.sqs("eu-west-1"), "abroad")
    console.enter(account)
    console.press("Next")
    expect(console.rows("Queues").get_by_role("link")).to_have_text(["shard-25", "shard-26"])
    console.fill({"Search queues": "D-1"})
    expect(console.rows("Queues")).to_have_count(10)
    console.fill({"Search queues": MARKUP})
    console.sees("No matches")
    console.field("Region").select_option("eu-west-1")
    expect(console.rows("Queues").get_by_role("link")).to_have_text(["abroad"])


def test_by_keyboard_alone(console, account):
    keys = console.page.keyboard

    def type_in(first, *rest):
        keys.type(first)
        for text in rest:
            keys.press("Tab")
            keys.type(text)

    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(40):
            if target.evaluate("(node) => node === document.activeElement"):
                return
            keys.press("Tab")
        raise AssertionError(f"Tab does not reach {target}")

    console.enter(account)
    tab_to(console.find("button", "Create queue"))
    keys.press("Enter")
    keys.press("Escape")
    expect(console.find("button", "Create queue")).to_be_focused()
    keys.press("Enter")
    type_in("steps", "F")
    keys.press("Control+Enter")
    expect(console.find("heading", "steps.fifo")).to_be_focused()

    tab_to(console.find("button", "Send message"))
    keys.press("Enter")
    type_in("first", "", "group", "id")
    keys.press("Enter")
    console.shows("Ready", 1)
    tab_to(console.page.get_by_role("application", name="Depth"))
    readout = console.page.locator("figure", has_text="Depth").locator(".readout")
    keys.press("Home")
    expect(readout).to_have_text(re.compile(r"Ready 0 .*\d\d:\d\d"))
    keys.press("Escape")
    expect(readout).to_contain_text("Now")

    console.page.go_back()
    console.is_on("Queues")
    keys.press("/")
    expect(console.field("Search queues")).to_be_focused()
    tab_to(console.find("link", "steps.fifo"))
    Queue(account.sqs(), "ahead")
    console.refresh()
    expect(console.rows("Queues")).to_have_count(2)
    expect(console.find("link", "steps.fifo")).to_be_focused()


def test_themes_and_a_narrow_screen(console, account):
    def is_dark():
        colour = console.page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    queue = Queue(account.sqs(), "n" * 80)
    console.page.emulate_media(color_scheme="dark")
    console.enter(account)
    assert is_dark()
    console.choose("Light")
    console.page.reload()
    console.is_on("Queues")
    assert not is_dark()

    console.page.set_viewport_size({"width": 360, "height": 740})
    console.follow(queue.name)
    with console.page.expect_request(re.compile("history.*span=day")):
        console.choose("Last day")
    assert console.page.evaluate("document.documentElement.scrollWidth") <= 360
    console.press("Menu")
    console.follow("Usage")
    console.is_on("Usage")
    assert console.page.evaluate("document.documentElement.scrollWidth") <= 360
