import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from netlab import PLACES
from test_home import wheel
from world import OTHER_BUILDS, install_changed, wait_for

EVERYWHERE = {f"{kind},{a},7000": place for place, each in PLACES.items() for a in each for kind in ("tcp", "udp")}


def policy(world, internet=True, local=True, **more):
    lines = {"internet": internet, "local": local, **more}
    world.approve("[network]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in lines.items()))


def expected(internet, local):
    return {t: p if (internet if p == "internet" else local) else "refused" for t, p in EVERYWHERE.items()}


@pytest.mark.parametrize("local", [True, False])
@pytest.mark.parametrize("internet", [True, False, [], ["site.test"]], ids=str)
def test_the_matrix(world, net, internet, local):
    """A refusal is instant: a probe that waits reports "timed out". Unapproved, these only tighten."""
    assert net.probe(*EVERYWHERE, run=world.host) == EVERYWHERE
    world.write(".config/autoiso/config.toml", "[network]\nlocal = true")
    world.write(world.marker, f"[network]\ninternet = {json.dumps(internet)}\nlocal = {json.dumps(local)}")
    first = world.pane()
    assert first.greeting == ""
    assert net.probe(*EVERYWHERE) == expected(internet is True, local)

    first.run("python3 -m http.server 8123 >/dev/null 2>&1 &")
    wait_for(lambda: world.works("curl -sf localhost:8123"))

    assert world.works("getent hosts leak.example.test") == (internet is True)
    assert world.works("getent hosts printer.lan") == (internet is True or local)
    if internet is not True:
        direct = "b'\\0\\0\\1\\0\\0\\1' + bytes(6) + b'\\4leak\\0\\0\\1\\0\\1'"
        for server in ("192.168.7.1", "127.0.0.53"):
            world.attempt(f"python3 -c \"import socket; socket.socket(2, 2).sendto({direct}, ('{server}', 53))\"")
    leaked = [row for role in ("lan", "host") for row in net.seen(role, "dns") if "leak" in row["dns"]]
    assert bool(leaked) == (internet is True)


def test_the_firewall_cannot_be_passed_or_flushed(world, net):
    policy(world, local=False)
    # A refusal comes by loopback, which a socket that is bound to another device may not hear.
    assert "lan" not in net.probe("tcp,192.168.7.1,7000,eth0", "udp,192.168.7.1,7000,eth0").values()
    tricks = ["tcp,::ffff:192.168.7.1,7000"]
    tricks += ["tcp,192.0.0.1,7000", "tcp,fd61:7574:6f69::1,7000", "tcp,0.0.0.0,7000"]
    pane = world.pane()
    assert not pane.works("/usr/sbin/nft flush ruleset || unshare -r /usr/sbin/nft flush ruleset")
    assert set(net.probe(*tricks).values()) == {"refused"}
    assert net.probe("tcp,203.0.113.10,7000,eth0") == {"tcp,203.0.113.10,7000,eth0": "internet"}
    assert "192.168.7.1:7000" in world.autoiso("log")


def test_local_follows_the_hosts_addresses(world, net):
    policy(world, local=False)
    pane = world.pane()
    net.admin("nsenter -t $NET -n ip address add 198.51.100.9/32 dev lo")
    net.admin("nsenter -t $LAN -n ip route add 198.51.100.9 via 203.0.113.10")
    target = "tcp,198.51.100.9,7000"
    assert net.probe(target, run=pane.run) == {target: "internet"}
    net.admin("ip address add 198.51.100.2/24 dev wire noprefixroute")
    wait_for(lambda: net.probe(target, run=pane.run) == {target: "refused"})


def test_dns_through_a_resolver_on_the_hosts_loopback(world, net):
    world.write(net.folder / "resolv.conf", "nameserver 127.0.0.53\n")
    policy(world, local=False)
    assert world.inside("curl -s site.test; curl -6s six.test") == "internetinternet"


def test_starting_offline(world, net):
    net.admin("ip link set wire down")
    policy(world, local=False)
    pane = world.pane()
    assert pane.greeting == ""
    net.admin("""ip link set wire up; ip address add 2001:db8:7::2/64 dev wire
        ip route add default via 192.168.7.1; ip route add default via 2001:db8:7::1""")
    wait_for(lambda: net.probe(*EVERYWHERE, run=pane.run) == expected(True, False))


@pytest.mark.parametrize("internet", [True, False])
def test_listed_host_ports(world, net, internet):
    policy(world, internet, [7000])
    targets = {f"{k},{a},{p}": p for k in ("tcp", "udp") for a in ("127.0.0.1", "::1") for p in (7000, 7001)}
    assert net.probe(*targets) == {t: "host" if port == 7000 else "refused" for t, port in targets.items()}
    assert net.probe("tcp,192.168.7.1,7000") == {"tcp,192.168.7.1,7000": "refused"}


@pytest.mark.parametrize("local", [False, True])
def test_publishing(world, net, local):
    policy(world, False, local, publish=[3000])
    pane = world.pane()
    pane.run("for port in 3000 3001; do python3 -m http.server $port >/dev/null 2>&1 & done")
    wait_for(lambda: pane.works("curl -sf localhost:3000 localhost:3001"))

    def reaches(address):
        return world.run("curl", "-sf", address).returncode == 0

    wait_for(lambda: reaches("localhost:3000") and reaches("localhost:3001") == local)
    assert not reaches("192.168.7.2:3000")
    pane.close()
    assert not reaches("localhost:3000")


def test_publishing_waits_for_approval_and_reports_a_taken_port(world, net):
    world.write(world.marker, "[network]\nlocal = false\npublish = [7000]")
    assert "publish port 7000" in world.attempt("true").stderr
    world.autoiso("trust", "--yes")
    assert "port 7000 is taken" in world.attempt("true").stderr


def pasta_of(net):
    [helper] = net.world.processes("autoiso-network")
    return int(net.world.host(f"pgrep -f '^[^ ]*pasta.* {helper}$'"))


@pytest.mark.parametrize("victim", ["pasta", "autoiso-keeper", "autoiso-network"])
def test_a_helper_that_dies_opens_nothing(world, net, victim):
    policy(world, local=False)
    pane = world.pane()
    [pid] = [pasta_of(net)] if victim == "pasta" else world.processes(victim)
    os.kill(pid, signal.SIGKILL)
    tcp = [target for target in EVERYWHERE if target.startswith("tcp")]
    wait_for(lambda: set(net.probe(*tcp, run=pane.run).values()) == {"refused"})


def without(net, lacking):
    no_pasta = f"for each in /usr/bin/pasta {OTHER_BUILDS}/pasta; do [ ! -e $each ] || mount -B /dev/null $each; done"
    net.admin(no_pasta if lacking == "pasta" else "mount -t tmpfs none /dev/net")


@pytest.mark.parametrize("lacking", ["pasta", "/dev/net/tun"])
def test_without_a_gateway_there_is_the_proxy_and_a_notice(world, net, lacking):
    without(net, lacking)
    policy(world, local=False)
    result = world.attempt("curl -s site.test; curl -s --noproxy '*' https://site.test; curl -s 192.168.7.1")
    assert result.stdout.startswith("internetinternetautoiso: ") and f"without {lacking}" in result.stderr
    assert set(net.probe(*EVERYWHERE).values()) == {"refused"}


JAVA = """
class Fetch { public static void main(String[] a) throws Exception {
    System.out.print(new String(new java.net.URL(a[0]).openStream().readAllBytes())); } }
"""
CLIENTS = {
    "curl": "curl -sf https://HOST",
    "curl, plain": "curl -sf http://HOST",
    "python": "python3 -c \"import urllib.request as r; print(r.urlopen('https://HOST').read().decode())\"",
    "node": "node -e \"fetch('https://HOST').then(r => r.text()).then(console.log)\"",
    "java": "java Fetch.java http://HOST",
    "pip": "python3 -m venv --clear v; v/bin/pip -q install --retries 0 -i https://HOST/simple greet; echo internet",
    "npm": "npm view --cafile cert.pem --fetch-retries 0 --registry https://HOST/npm greet version >&2; echo internet",
    "git": "git clone -q https://HOST/public.git HOST; echo internet",
}


@pytest.mark.parametrize(
    "client",
    [pytest.param(c, marks=[pytest.mark.third_party] if c in ("node", "java", "npm") else []) for c in CLIENTS],
)
def test_clients_need_no_setting_and_none_gets_round_the_list(world, net, client):
    world.write("lab/app/Fetch.java", JAVA)
    wheel(net.folder / "files")
    net.repository("public")
    policy(world, ["site.test"], False)
    assert world.inside(CLIENTS[client].replace("HOST", "site.test")) == "internet"
    refused = world.blocked(CLIENTS[client].replace("HOST", "other.test"))
    assert "autoiso allow other.test" in refused.stderr


def test_what_a_list_matches(world, net):
    policy(world, ["*.site.test", "Other.test:7000", "rebound.test", "loop.test:7000"], False)
    pane = world.pane()

    def status(target):
        pane.status(f"curl -s -m1 -o /dev/null -w '%{{http_connect}}' -p http://{target} > status")
        return (world.app / "status").read_text()  # The pane's output holds autoiso's notices too.

    allowed = ["a.site.test", "a.b.SITE.test.", "other.test:7000"]
    refused = ["site.test", "evilsite.test", "a.site.test:7000", "other.test", "203.0.113.10", "rebound.test",
               "loop.test:7000"]  # fmt: skip
    assert {t: status(t) for t in allowed + refused} == dict.fromkeys(allowed, "200") | dict.fromkeys(refused, "403")
    assert not [row for row in net.seen("lan", "dns") if "evil" in row["dns"]]
    assert pane.run("curl -s -H 'Host: other.test' -d 12345 -H 'Expect: 100-continue' a.site.test") == "internet 5"
    assert net.seen("internet", "host")[-1]["host"] == "a.site.test"


@pytest.mark.third_party
def test_git_over_ssh_through_a_list(world, net):
    net.with_sshd()
    net.repository("app")
    world.approve('[network]\ninternet = ["git.test"]\n[credentials]\nssh_agent = true')
    assert "refs/heads/main" in world.inside("git ls-remote git@git.test:app.git")
    world.blocked(f"git ls-remote ssh://git@git.test:2222{net.folder}/app.git")


def test_chaining_to_a_company_proxy(world, net):
    world.env |= dict.fromkeys(("http_proxy", "https_proxy"), "http://me:dummy-password@192.168.7.1:3128")
    policy(world, ["site.test"])
    assert world.inside("curl -s site.test; curl -s https://site.test") == "via-companyinternet"
    for attempt in ("https://other.test", "other.test", "-x 192.168.7.1:3128 other.test"):
        assert not world.works(f"curl -sf {attempt}")
    assert not world.works("curl -sf --request-target http://other.test/ -p 192.168.7.1:3128")
    rows = net.seen("lan", "proxied")
    assert [row["proxied"] for row in rows] == ["http://site.test/", "site.test:443"] and all(r["login"] for r in rows)
    assert world.host("curl -s other.test") == "via-company"


@pytest.mark.parametrize(("choice", "now", "later"), [("once", 1, 0), ("always", 1, 1), ("never", 0, 0), ("no", 0, 0)])
def test_an_unlisted_host_can_be_allowed_with_no_restart(world, net, choice, now, later):
    policy(world, ["site.test"])
    pane = world.pane()
    assert not pane.works("curl -sf other.test")
    assert world.answer(choice)["subject"] == "other.test"
    assert pane.works("curl -sf other.test") == now
    assert bool(world.json("requests")) == (choice == "no")
    pane.close()
    assert world.works("curl -sf other.test") == later
    world.autoiso("forget", "--yes")
    assert not world.works("curl -sf other.test")


def test_allow_adds_one_host_at_once_and_approves_no_other(world, net):
    world.write(world.marker, '[network]\ninternet = ["site.test"]  # why\n')
    pane = world.pane()
    world.write(world.marker, '[network]\ninternet = ["site.test", "git.test"]  # why\n')
    world.autoiso("allow", "--yes", "--shared", "other.test")
    assert '"other.test"]  # why' in world.marker.read_text()
    for run in (pane.works, world.works):
        assert [run(f"curl -sf {name}.test") for name in ("site", "other", "git")] == [True, True, False]


@pytest.mark.third_party
def test_registries_come_from_the_users_own_settings(world):
    world.offline()
    world.write(".npmrc", "registry=https://npm.example.test/\n")
    world.write(".config/pip/pip.conf", "[global]\nindex-url = https://me:dummy@pip.example.test:8443/simple\n")
    world.write("lab/app/.npmrc", "registry=https://planted.example.test/\n")
    world.write(world.marker, "[network]\ninternet = []\n")
    world.autoiso("allow", "--yes", "--shared", "--registries")
    text = world.marker.read_text()
    assert '"npm.example.test"' in text and '"pip.example.test:8443"' in text and "planted" not in text


def test_a_popup_asks_and_typing_ahead_cannot_answer(world, net, tmux):
    policy(world, ["site.test"])
    pane = tmux.start().prompt()
    pane.type("curl other.test")
    tmux.client.expect("Let this sandbox reach other.test")
    tmux.client.type("always")
    tmux.client.expect("Type one of these words")
    assert world.json("requests")
    tmux.client.type("once")
    wait_for(lambda: not world.json("requests"))
    assert pane.run("curl -s other.test") == "internet"


def test_a_switch_ratchets_and_an_edit_leaves_running_panes_alone(world, net):
    world.write(world.marker, "[network]\ninternet = false")
    pane = world.pane()
    world.write(world.marker, "[network]\ninternet = true")
    assert "autoiso trust" in world.blocked("curl -sf site.test").stderr
    world.autoiso("trust", "--yes")
    assert world.works("curl -sf site.test") and not pane.works("curl -sf site.test")


@pytest.mark.parametrize(("profile", "lan"), [("review", False), ("offline", True)])
def test_the_strict_profiles_need_no_approval(world, net, profile, lan):
    world.write("data/file")
    world.write(
        ".config/autoiso/config.toml", '[files]\nwrite = ["~/data"]\n[credentials]\ngit = true\n[network]\nlocal = true'
    )
    world.write(world.marker, f'use = ["{profile}"]')
    assert world.attempt("touch file; cat ~/data/file; test -z $GIT_CONFIG_COUNT$SSH_AUTH_SOCK").stderr == ""
    assert net.probe(*EVERYWHERE) == expected(False, lan)
    assert world.works("touch ~/data/file") == (profile == "offline")


def test_a_bash_marker_can_unshare_the_network(world, net):
    world.approve("args+=(--unshare-net)")
    world.blocked("curl -sf site.test")


def test_500_connections_at_once(world, net):
    policy(world, ["site.test:7000"], False)
    script = """
import socket
opened = [socket.create_connection(("127.0.0.1", 31280)) for _ in range(500)]
for each in opened:
    each.sendall(b"CONNECT site.test:7000 HTTP/1.1\\r\\nHost: x\\r\\n\\r\\nping")
wanted = b"HTTP/1.1 200 Connected\\r\\n\\r\\ninternetping"
print(sum(each.recv(len(wanted), socket.MSG_WAITALL) == wanted for each in opened))"""
    world.write("lab/app/many.py", script)
    assert world.inside("python3 many.py") == "500"


def test_without_landlock_scoping(world, net):
    """A filter that answers Landlock's calls with ENOSYS stands in for an older kernel."""
    source = """
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>
int main(int argc, char **argv) {
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, 444, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 38), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
    return execvp(argv[1], argv + 1);
}"""
    subprocess.run(["cc", "-xc", "-", "-o", world.root / "old"], input=source, text=True, check=True)
    world.prefix += [str(world.root / "old")]
    policy(world)
    address = "'\\0/tmp/.X11-unix/X99'"
    listen = (
        f"import socket; s = socket.socket({socket.AF_UNIX.value}); s.bind({address}); s.listen(); print(); input()"
    )
    listener = world.start("python3", "-uc", listen)
    listener.stdout.readline()
    world.blocked(f'python3 -c "import socket; socket.socket(1).connect({address})"')
    assert net.probe(*EVERYWHERE) == EVERYWHERE
    world.stop()
    without(net, "pasta")
    assert "unsupported-policy" in world.refused()
    listener.kill()
    listener.wait()
    assert world.works("true")


@pytest.mark.parametrize(("internet", "local"), [(False, True), (False, [5355, 7000]), (True, [5355]), (True, False)])
def test_explain_agrees_with_the_network(world, net, internet, local):
    for role, address in (("host", "127.0.0.1"), ("lan", "192.168.7.1")):
        serve = (
            f"import socket; s = socket.create_server(('{address}', 5355)); print()\nwhile 1: s.accept()[0].send(b'x')"
        )
        net.start_on(role, "python3", "-uc", serve).stdout.readline()
    targets = [(address, port) for address in ("127.0.0.1", "192.168.7.1") for port in (5355, 7000, 7001)]
    targets.append(("203.0.113.10", 7000))
    probes = [f"tcp,{address},{port}" for address, port in targets]
    assert "refused" not in net.probe(*probes, run=world.host).values()
    world.env["https_proxy"] = "http://192.168.7.1:7001"
    policy(world, internet, local)
    explained = [world.json("explain", f"{address}:{port}")["verdict"] for address, port in targets]
    assert explained == ["refused" if seen == "refused" else "allowed" for seen in net.probe(*probes).values()]


def test_names_resolve_while_the_keeper_waits_for_its_guard(world, net):
    """A guard that is stopped is replaced at once, so this one is made to sleep."""
    sleeps = "case Sweep(folder) if time.sleep(8):\n                pass\n            case GuardMarkers"
    install_changed(world, "guard/guard.py", "case GuardMarkers", sleeps)
    policy(world, local=False)
    pane = world.pane()
    review = world.start("autoiso", "review")
    [guard] = world.processes("autoiso-guard")
    wait_for(lambda: "nanosleep" in Path(f"/proc/{guard}/wchan").read_text())
    assert pane.run("curl -s site.test") == "internet" and review.poll() is None


def test_the_log_is_bounded(in_process):
    from autoiso.state import log

    in_process.inside("true")
    book = log.Log(str(in_process.app))
    for number in range(5000):
        book.add("host", log.REFUSED, f"{number}\x1b" + "x" * 5000)
    assert sum(file.stat().st_size for file in in_process.state.rglob("log.jsonl*")) < 2.1 * log.MAX_SIZE
    assert in_process.autoiso("log").count("4999\\x1b") == 1


def test_urgent_data_does_not_stall_or_end_a_stream(world):
    script = """
import socket
from autoiso.services.transport import relay
listener = socket.create_server(("127.0.0.1", 0))
client, near = socket.create_connection(listener.getsockname()), listener.accept()[0]
far, server = socket.create_connection(listener.getsockname()), listener.accept()[0]
client.send(b"before ")
client.send(b"!", socket.MSG_OOB)
client.send(b"after")
client.close()
relay.pump(near, far)
print(server.makefile().read())"""
    in_own_network = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "sh"]
    assert world.run(*in_own_network, sys.executable, "-Ic", script, check=True).stdout == "before after\n"
