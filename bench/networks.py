"""Each network mode, against mock servers in namespaces of their own."""

from netlab import Netlab
from timing import PYTHON, Case, medians, settle, table

BULK_SERVER = """
import socket, threading
def serve(client):
    client.sendall(b".")
    size = int(client.recv(20))
    for _ in range(size): client.sendall(block)
    client.close()
block = bytes(1 << 20)
server = socket.create_server(("", 9000), backlog=2000)
print(flush=True)
while True: threading.Thread(target=serve, args=(server.accept()[0],)).start()
"""
BULK_CLIENT = """
import socket, sys, threading, time
count, size = map(int, sys.argv[1:3])
def fetch(client):
    client.sendall(b"%d" % size)
    buffer, total = bytearray(1 << 18), 0
    while received := client.recv_into(buffer): total += received
    totals.append(total)
totals, address = [], socket.gethostbyname("site.test")
clients = [socket.create_connection((address, 9000)) for _ in range(count)]
assert all(client.recv(1) for client in clients)  # Each is now connected all the way.
threads = [threading.Thread(target=fetch, args=(client,)) for client in clients]
started = time.perf_counter()
for thread in threads: thread.start()
for thread in threads: thread.join()
assert sum(totals) == count * size << 20
print((time.perf_counter() - started) * 1000)
"""


def network(world):
    net = Netlab(world)
    net.start_on("internet", PYTHON, "-c", BULK_SERVER).stdout.readline()
    world.write("lab/app/bulk.py", BULK_CLIENT)
    modes = {"pasta (the default)": "", "the host's network (`local = true`)": "local = true"}
    modes |= {
        "proxy (a host list)": 'internet = ["site.test:9000"]\nlocal = false',
        "none": "internet = false\nlocal = false",
    }
    flags = {}
    for number, (name, policy) in enumerate(modes.items()):
        world.write(f".config/autoiso/profiles/mode{number}.toml", f"[network]\n{policy}")
        flags[name] = ["--use", f"mode{number}"]
    starts = medians(
        {name: Case(world, ["isolate", *each, "true"], before=settle(world)) for name, each in flags.items()}, 10
    )

    def transfer(launcher, *shape):
        return lambda: float(world.run(*launcher, "python3", "bulk.py", *shape, check=True).stdout)

    launchers = {"direct": []} | {name: ["isolate", *each] for name, each in flags.items() if name != "none"}

    def race(connections, mebibytes):
        return medians({name: transfer(each, connections, mebibytes) for name, each in launchers.items()}, 5)

    times = {"1 x 2,000 MiB": race(1, 2000), "500 x 4 MiB": race(500, 4)}
    net.admin("nsenter -t $LAN -n tc qdisc add dev near root tbf rate 10gbit burst 4mb latency 50ms")
    times["500 x 4 MiB at 10 Gbit/s"] = race(500, 4)
    rows = [[n, starts[n], *(t["direct"] / t[n] if n in t else "" for t in times.values())] for n in modes]
    rows.append(["direct, in Gbit/s", "", *(2000 * 8 * 2**20 / 1e6 / t["direct"] for t in times.values())])
    table("Network modes: start, and throughput ÷ direct", ["Mode", "new sandbox, ms", *times], rows)
