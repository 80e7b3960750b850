"""Proving each boundary on this machine."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed

from autoiso.host.verify import checks, network_checks
from autoiso.host.verify.throwaway import FAILED, NOT_TESTABLE, Check, Row, run_check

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
    """As each is done."""
    read_end, write_end = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.write(write_end, json.dumps(_network_rows()).encode())
        finally:
            os._exit(0)
    os.close(write_end)
    yield from _run(checks.CHECKS)
    with open(read_end) as pipe:
        reported = json.loads(pipe.read() or "[]")
    os.waitpid(child, 0)
    yield from [Row(*row) for row in reported] or [Row(n, FAILED, "the check crashed") for n in network_checks.CHECKS]
