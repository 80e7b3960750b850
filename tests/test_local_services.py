"""By default, a port of the host or the LAN is reached only after a question."""

import subprocess
import time

import pytest
from test_network import EVERYWHERE, expected, without
from world import text_so_far, wait_for


def test_with_nobody_to_ask_only_the_internet_is_open(world, net):
    assert net.probe(*EVERYWHERE, run=world.host) == EVERYWHERE
    assert net.probe(*EVERYWHERE) == expected(True, False)
    assert "autoiso allow localhost:7000" in world.attempt("python3 probe.py tcp,127.0.0.1,7000; sleep 0.2").stderr
    world.autoiso("allow", "--yes", "localhost:7000")
    assert list(net.probe("tcp,127.0.0.1,7000", "tcp,127.0.0.1,7001").values()) == ["host", "refused"]


@pytest.mark.parametrize("address", ["127.0.0.1", "192.168.7.1"])
@pytest.mark.parametrize(("choice", "now"), [("once", True), ("always", True), ("never", False)])
def test_the_first_connection_waits_for_the_answer(world, net, attend, address, choice, now):
    shell = attend()
    read = f"head -c3 < /dev/tcp/{address}/7000"
    waiting = world.start("auto-isolate", "bash", "-c", read, stderr=subprocess.DEVNULL)
    question = world.request()["question"][0]
    assert waiting.poll() is None and ":7000" in question
    time.sleep(2.2)  # A person takes at least this long, and meanwhile TCP repeats its first packet.
    world.answer(choice)
    assert (waiting.wait() == 0) == now == world.works(read)
    world.autoiso("stop", "--yes")
    shell.process.wait()
    assert world.works(read) == (choice == "always")


def test_the_terminal_asks_and_the_sandbox_neither_reads_nor_draws(world, net, attend):
    shell = attend()
    shell.type("(head -c4 > got < /dev/tcp/127.0.0.1/7000) & sleep 2; echo dra''wn; touch drew; cat > typed")
    shell.expect("Let this sandbox reach localhost:7000")
    wait_for((world.app / "drew").exists)
    assert "drawn" not in shell.drain()
    shell.type("once")
    shell.expect("drawn")
    wait_for(lambda: text_so_far(world.app / "got") == "host")
    shell.type("later")
    wait_for(lambda: text_so_far(world.app / "typed") == "later\n")


def test_the_question_names_the_program(world, net, terminal):
    """Both start from one shell, since each of a test's commands has a user namespace that hides it from the others."""
    script = "trap 'kill $!' EXIT; python3 -m http.server 8123 & until curl -s localhost:8123; do sleep 0.1; done"
    terminal("bash", "-c", f"{script}; auto-isolate curl localhost:8123")
    assert "where python3 listens" in world.answer("no")["question"][0]


def test_each_of_two_questions_gets_its_popup(world, net, tmux):
    pane = tmux.start().prompt()
    pane.type("for port in 7000 7001; do head -c4 < /dev/tcp/127.0.0.1/$port; done")
    for port in (7000, 7001):
        tmux.client.expect(f"(?s)reach localhost:{port}.*Type one of these words")
        tmux.client.type("once")
    pane.expect("hosthost")


def test_a_link_local_address_is_never_offered(world, net, attend):
    net.admin("""nsenter -t $LAN -n ip address add 169.254.7.1/24 dev near; ip address add 169.254.7.2/24 dev wire""")
    attend()
    target = "tcp,169.254.7.1,7000"
    assert net.probe(target, run=world.host) == {target: "lan"}
    assert net.probe(target) == {target: "refused"} and not world.json("requests")


def test_a_server_inside_is_reached_from_other_panes_and_the_host(world, net):
    pane = world.pane()
    pane.run("python3 -m http.server 8123 >/dev/null 2>&1 &")
    wait_for(lambda: world.works("curl -sf localhost:8123"))
    wait_for(lambda: world.run("curl", "-sf", "localhost:8123").returncode == 0)
    assert world.run("curl", "-sf", "192.168.7.2:8123").returncode != 0
    assert not world.works("curl -sf localhost:8123", cwd=world.lab / "other")


@pytest.mark.parametrize(("address", "bound"), [("192.168.7.2", "127.0.0.1"), ("0.0.0.0", "::1")])
def test_publishing_on_an_address(world, net, address, bound):
    world.approve(f'[network]\npublish = ["{address}:8123"]')
    world.pane().run(f"python3 -m http.server -b {bound} 8123 >/dev/null 2>&1 &")
    wait_for(lambda: net.start_on("lan", "curl", "-sf", "-o/dev/null", "192.168.7.2:8123").wait() == 0)
    assert net.start_on("lan", "curl", "-sf", "[2001:db8:7::2]:8123").wait() != 0


@pytest.mark.parametrize("lacking", ["pasta", "/dev/net/tun"])
def test_without_a_gateway_the_host_stays_closed_and_downloads_work(world, net, lacking):
    without(net, lacking)
    assert world.inside("curl -s https://site.test") == "internet"
    assert set(net.probe(*EVERYWHERE).values()) == {"refused"}
    world.blocked("curl -sf 192.168.7.1")
