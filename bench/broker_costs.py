"""What the broker adds to a request, against a mock TLS server."""

import json
import sys

from netlab import GIT_TOKEN, Netlab
from timing import table
from world import CHECKOUT

CLIENT = """
import http.client, json, os, ssl, statistics, time
tls = ssl.create_default_context()
def connect():
    return http.client.HTTPSConnection("site.test", 8443, context=tls)
def call(connection):
    started = time.perf_counter()
    connection.request("GET", "/echo", headers={"x-api-key": os.environ["DEMO_KEY"]})
    reply = connection.getresponse()
    assert reply.read() and reply.status == 200
    return (time.perf_counter() - started) * 1000
first, kept = call(connect()), connect()
print(json.dumps([
    statistics.median(call(kept) for _ in range(500)), statistics.median(call(connect()) for _ in range(100)), first
]))
"""


def broker(world):
    net = Netlab(world)
    net.start_on("internet", sys.executable, "-I", CHECKOUT / "tests/mock_api.py", net.folder).stdout.readline()
    world.env["DEMO_KEY"] = GIT_TOKEN
    world.approve('[keys.DEMO_KEY]\nhosts = ["site.test:8443"]\nallow = true')
    world.write("lab/app/client.py", CLIENT)
    outside, inside = (json.loads(run("python3 client.py")) for run in (world.host, world.inside))
    names = ["on a kept connection", "on a new connection", "the first in a sandbox"]
    rows = [
        [name, direct, brokered, brokered / direct]
        for name, direct, brokered in zip(names, outside, inside, strict=True)
    ]
    table("The broker", ["A request", "direct, ms", "brokered, ms", "ratio"], rows)
