import pytest

from harness.clients import Queue
from harness.dev import Dev
from harness.service import new_service
from harness.support import isolate, scratch_directory

isolate()


def pytest_collection_modifyitems(items):
    """The longest file starts first."""
    items.sort(key=lambda item: item.path.name != "test_opentofu.py")


@pytest.fixture
def scratch():
    with scratch_directory() as directory:
        yield directory


@pytest.fixture(scope="session")
def dev():
    with scratch_directory() as directory, Dev(directory) as server:
        yield server


# Shared, so a test leaves it running as it found it.
service = pytest.fixture(new_service, scope="session", name="service")


@pytest.fixture
def account(dev):
    return dev.new_account()


@pytest.fixture(params=["json", "query"])
def sqs(account, request):
    client = account.sqs(query=request.param == "query")
    assert client.meta.service_model.protocol == request.param
    return client


@pytest.fixture
def queue(sqs):
    return Queue(sqs)


@pytest.fixture
def fifo(sqs):
    return Queue(sqs, FifoQueue=True)
