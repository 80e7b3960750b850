"""Proving each boundary on this machine."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed

from autoiso.host.verify import checks, network_checks
from autoiso.host.verify.throwaway import FAILED, NOT_TESTABLE, Check, Row, run_check
from autoiso.linux import helpers, process

_NETWORK_SECONDS = 900
NAMES = [*checks.CHECKS, *network_checks.CHECKS]


def _run(named: dict[str, Check]) -> Iterator[Row]:
    with ThreadPoolExecutor(4) as pool:
        for future in as_completed([pool.submit(run_check, name, check) for name, check in named.items()]):
            yield future.result()


def _network_rows() -> list[Row]:
    try:
        network_checks.enter_own_network()
    except OSError as error:
        return [
            Row(name, NOT_TESTABLE, f"no namespace for mock servers: {error.strerror}")
            for name in network_checks.CHECKS
        ]
    return list(_run(network_checks.CHECKS))


def rows() -> Iterator[Row]:
    """Yields each row as soon as its check is done."""
    report = process.memory_file("rows")

    def check_network() -> None:
        os.write(report, json.dumps(_network_rows()).encode())

    child = helpers.start("autoiso verify", check_network)
    yield from _run(checks.CHECKS)
    helpers.reap("autoiso verify", child, _NETWORK_SECONDS)
    if reported := os.pread(report, 1 << 20, 0):
        yield from (Row(*row) for row in json.loads(reported))
    else:
        yield from (Row(name, FAILED, "the check crashed or hung; see `autoiso log`") for name in network_checks.CHECKS)
