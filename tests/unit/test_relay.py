"""Connections share one pipe in the keeper, and must never see each other's bytes or wait for each other."""

import os
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

from world import wait_for

from autoiso.services.transport import relay


def relayed():
    """The two outer ends of a relayed connection, and the thread that serves it."""
    (client, near), (far, server) = socket.socketpair(), socket.socketpair()

    def serve():
        with near, far:
            relay.join(near, far)

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    return client, server, thread


def fill(sender):
    """Until every buffer on the way is full."""
    sender.settimeout(0.2)
    try:
        while True:
            sender.send(b"stalled!" * 8192)
    except TimeoutError:
        pass


def send_and_end(sender, data):
    sender.sendall(data)
    sender.shutdown(socket.SHUT_WR)


def test_streams_arrive_whole_beside_a_stalled_one_and_a_broken_one():
    stalled, broken = relayed(), relayed()
    fill(stalled[1])
    fill(broken[1])
    broken[0].close()
    broken[2].join()

    def echo(seed):
        data = random.Random(seed).randbytes(seed * 100_000)
        client, server, thread = relayed()
        with client, server:
            threading.Thread(target=send_and_end, args=(client, data)).start()
            request = server.makefile("rb").read()  # The answer starts only after the half-close.
            threading.Thread(target=send_and_end, args=(server, request)).start()
            answer = client.makefile("rb").read()
            thread.join()
        return answer == data

    with ThreadPoolExecutor(30) as pool:
        assert all(pool.map(echo, range(30)))
    assert stalled[0].recv(8) == b"stalled!"


def test_connections_hold_no_pipe_and_leave_no_descriptor():
    def pipes_and_all():
        links = [os.path.realpath(entry.path) for entry in os.scandir("/proc/self/fd")]
        return sum("pipe:" in link for link in links), len(links)

    def use(count):
        connections = [relayed() for _ in range(count)]
        for client, server, _ in connections:
            client.sendall(b"x")
            assert server.recv(1) == b"x"
        pipes = pipes_and_all()[0]
        for client, server, thread in connections:
            client.close()
            server.close()
            thread.join()
        return pipes

    with_one = use(1)
    before = pipes_and_all()[1]
    assert use(50) == with_one
    wait_for(lambda: pipes_and_all()[1] <= before)
