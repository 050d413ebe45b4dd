"""One run: a workload under a seeded order of faults, a drain, and the check."""

import asyncio
import random
import time
from dataclasses import dataclass, field

from harness.clients import Queue
from harness.support import error_code, eventually, in_parallel, scratch_directory

from .checker import check
from .faults import Faults
from .flows import all_flows
from .history import Outcome
from .rig import Rig
from .workload import Workload

NO_QUOTAS = {"requests_per_second": None, "messages_per_second": None}
# Ends a run that would never reach its number of messages.
MOST_FAULTS_PER_WANTED = 4


@dataclass
class Report:
    faults: list[str] = field(default_factory=list)
    # Seconds from a primary's first commit until every gateway had stored a message, by fault.
    recoveries: list[tuple[str, float]] = field(default_factory=list)
    acknowledged: int = 0
    calls: dict[Outcome, int] = field(default_factory=dict)
    violations: dict[str, list[str]] = field(default_factory=dict)


def run(seed, faults, messages, rate, only=None, log=print):
    with scratch_directory() as directory, Rig(directory) as rig:
        rig.start()
        report = asyncio.run(drive(rig, seed, faults, messages, rate, only, log))
        assert not rig.panics(), rig.panics()
        return report


async def drive(rig, seed, wanted_faults, wanted_messages, rate, only, log):
    report, order = Report(), random.Random(seed)
    accounts = [rig.gateways[0].new_account(**NO_QUOTAS) for _ in range(2)]
    workload = Workload(all_flows(accounts), [gateway.plain_port for gateway in rig.gateways], seed, rate)
    canary = Queue(accounts[0].sqs())
    canaries = [canary.through(accounts[0].via(gateway).sqs()) for gateway in rig.gateways]

    def all_serve():
        try:
            in_parallel(lambda queue: eventually(lambda: not error_code(queue.send), within=60), canaries)
        except AssertionError:
            for gateway, queue in zip(rig.gateways, canaries, strict=True):
                log(f"A gateway answers {error_code(queue.send)}: {gateway.log.read_text()[-1500:]}")
            for node in rig.cluster.nodes:
                log(f"{node.directory.name} has {node.standbys()}: {(node.directory / 'log').read_text()[-1500:]}")
            raise

    def writable():
        started = time.monotonic()
        all_serve()
        report.recoveries.append((report.faults[-1], time.monotonic() - started))

    faults, upcoming = Faults(rig, order, writable), []
    workload.start()
    try:
        while len(report.faults) < wanted_faults or workload.acknowledged < wanted_messages:
            assert len(report.faults) < wanted_faults * MOST_FAULTS_PER_WANTED, "too few messages got through"
            names = only or faults.names()
            upcoming = upcoming or order.sample(names, len(names))
            report.faults.append(upcoming.pop())
            await asyncio.sleep(order.uniform(1, 3))
            before = workload.outcomes()
            await asyncio.to_thread(faults.inject, report.faults[-1])
            await asyncio.to_thread(all_serve)
            workload.raise_any_error()
            during = workload.outcomes() - before
            log(
                f"{len(report.faults):3} {report.faults[-1]:22} {during[Outcome.FAILED]:6} calls failed,"
                f" {during[Outcome.UNKNOWN]:4} unknown; {workload.acknowledged} messages so far"
            )
        await asyncio.to_thread(rig.cluster.wait_until_whole)
        history = await workload.drain()
    finally:
        workload.stop()
    report.acknowledged, report.calls, report.violations = workload.acknowledged, workload.outcomes(), check(history)
    return report
