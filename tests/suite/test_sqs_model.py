"""Random operations, through two gateways, must agree with a simple model of a queue."""

import random
from dataclasses import dataclass

import pytest

from harness.clients import Queue
from harness.support import error_code


@dataclass(eq=False)
class Message:
    body: str
    group: str | None
    hidden: bool = False
    receives: int = 0


class Model:
    def __init__(self, fifo):
        self.fifo, self.messages, self.seen = fifo, [], set()

    def send(self, body, group, key, delayed):
        if not (self.fifo and key in self.seen):
            self.messages.append(Message(body, group, delayed))
        self.seen.add(key)

    def available(self):
        blocked, found = set(), []
        for message in self.messages:
            if message.hidden and self.fifo:
                blocked.add(message.group)
            elif not message.hidden and message.group not in blocked:
                found.append(message)
        return found

    def counts(self):
        hidden = [message for message in self.messages if message.hidden]
        delayed = sum(message.receives == 0 for message in hidden)
        return len(self.messages) - len(hidden), len(hidden) - delayed, delayed


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fifo", [False, True], ids=["standard", "fifo"])
def test_agrees_with_the_model(service, fifo, seed):
    rng, model, receipts = random.Random(seed), Model(fifo), []
    account = service.first.new_account()
    first = Queue(account.sqs(), **({"FifoQueue": True} if fifo else {}))
    queues = [first, first.through(account.via(service.second).sqs(query=True))]

    def send(queue, step):
        entries = []
        for n in range(rng.randint(1, 4)):
            body, key, delayed = f"{step}.{n}", str(rng.randrange(400)), not fifo and rng.random() < 0.1
            group = rng.choice(["a", "b", "c"] if fifo else [None, None, "a", "b"])
            fields = {"MessageDeduplicationId": key} if fifo else {"DelaySeconds": 900 * delayed}
            entries.append(
                {"Id": str(n), "MessageBody": body, **fields, **({"MessageGroupId": group} if group else {})}
            )
            model.send(body, group, key, delayed)
        assert not queue.call("send_message_batch", Entries=entries).get("Failed")

    def receive(queue, _):
        most, hide, available = rng.randint(1, 10), rng.choice([0, 900, 900]), model.available()
        received = queue.receive(most, hide=hide)
        assert len(received) == min(most, len(available))
        for delivery in received:
            message = next(message for message in available if message.body == delivery["Body"])
            assert not fifo or message is next(other for other in available if other.group == message.group)
            available.remove(message)
            message.hidden, message.receives = hide > 0, message.receives + 1
            assert delivery["Attributes"]["ApproximateReceiveCount"] == str(message.receives)
            receipts.append((delivery, message, message.receives))

    def settle(queue, _):
        if not receipts:
            return
        delivery, message, receives = rng.choice(receipts[-12:])
        exists = message in model.messages
        honoured = exists and (not fifo or (message.hidden and receives == message.receives))
        if (seconds := rng.choice([None, None, 0, 900])) is None:
            assert error_code(lambda: queue.delete(delivery)) == (
                None if honoured or not exists else "InvalidParameterValue"
            )
            if honoured:
                model.messages.remove(message)
        else:
            assert error_code(lambda: queue.hide(delivery, seconds)) == (None if honoured else "InvalidParameterValue")
            if honoured:
                message.hidden = seconds > 0

    for step in range(400):
        queue = rng.choice(queues)
        if step == 250:
            queue.call("purge_queue")
            model = Model(fifo)
        rng.choice([send, receive, receive, settle, settle, settle, settle])(queue, step)
        if step % 10 == 0:
            assert queue.counts() == model.counts(), f"at step {step}"
