"""The manual's examples, run as written."""

import re
import sys

import pytest

from harness.dev import Dev
from harness.support import BINARY, TESTS, run, scratch_directory


@pytest.fixture(scope="module")
def dev():
    with scratch_directory() as directory, Dev(directory) as server:
        yield server


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (TESTS.parent / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/mns.md", "docs/azure.md", "docs/topics.md"])
def test_python_examples(dev, page):
    [example] = examples(page, "python")
    assert run(sys.executable, "-c", example, env=dev.env).stdout == "hello\n"


def test_the_readmes_shell_example(dev):
    example = examples("README.md", "sh")[1].replace("~/.local/share/postern", str(dev.directory))
    assert '"Body": "hello"' in run("sh", "-ec", example).stdout


def run_commands(dev, commands, **options):
    run("sh", "-ec", f'PATH="{BINARY.parent}:$PATH"\n{"".join(commands)}', env=dev.env, **options)


def test_the_commands_for_queues_and_topics(dev, scratch):
    run_commands(dev, examples("docs/queues.md", "sh") + examples("docs/topics.md", "sh"), cwd=scratch)
    assert dev.cli("queue", "show", "paid", "--account", "dev")["ready"] == 1 and (scratch / "emails.jsonl").exists()


def test_the_examples_for_streams(dev):
    (first, last), [program] = examples("docs/streams.md", "sh"), examples("docs/streams.md", "python")
    run_commands(dev, first)
    assert run(sys.executable, "-c", program, env=dev.env).stdout == "hello\n"
    run_commands(dev, last)


def test_the_commands_for_accounts(dev):
    commands = examples("docs/accounts.md", "sh")
    # The account is deleted last, since later examples use it.
    run_commands(dev, sorted(commands, key=lambda text: "account delete" in text))
    assert dev.cli("audit")[0]["action"] == "account.delete"
    assert "max_queues=none" in run(BINARY, "audit", env=dev.env).stdout
