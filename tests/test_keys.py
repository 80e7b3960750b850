"""API keys and index logins reach their own host, and are never inside."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from netlab import GIT_TOKEN as KEY
from test_credentials import finds_token
from test_home import wheel
from world import PROGRAMS, wait_for

SITE = "https://site.test:8443"
CURL = 'curl -sS -H "x-api-key: $DEMO_KEY"'
POLICY = '[keys.DEMO_KEY]\nhosts = ["site.test:8443"]\n'


@pytest.fixture
def api(world, net):
    server = net.start_on("internet", sys.executable, "-I", Path(__file__).with_name("mock_api.py"), net.folder)
    assert server.stdout.readline() == "ready\n"
    world.env["DEMO_KEY"] = KEY


@pytest.fixture
def allowed(world, api):
    world.approve(POLICY + "allow = true")


def keyed(net):
    return {(row["host"], row["method"]) for row in net.seen("api", "host") if row["token"]}


@pytest.mark.parametrize("network", ["", "local = true", "local = false", 'internet = ["site.test:8443"]'])
def test_the_server_gets_the_key_and_its_echo_is_masked(world, net, api, network):
    world.approve(f"{POLICY}allow = true\n[network]\n{network}")
    pane = world.pane()
    answer = pane.run(f"{CURL} -fi {SITE}/echo {SITE}/echo")
    assert answer.count(pane.run("echo $DEMO_KEY")) == 4 and KEY not in answer and not finds_token(pane)
    assert len({row["port"] for row in net.seen("api", "host")}) == 1, "the connection was kept"
    assert KEY in world.host(f"{CURL} {SITE}/echo")
    assert world.run("grep", "-rF", KEY, world.state, world.runtime, "--exclude=needles").stdout == ""


def test_a_strict_client_accepts_the_brokers_certificate(world, net, allowed):
    call = f"r.urlopen(r.Request('{SITE}/echo', headers={{'x-api-key': '$DEMO_KEY'}}))"
    world.inside(f'{sys.executable} -c "import urllib.request as r; {call}"')
    assert keyed(net) == {("site.test:8443", "GET")}


def test_the_key_goes_nowhere_else(world, net, allowed):
    for call in (
        f"{CURL} https://other.test:8443/echo",
        f"{CURL} -H 'Host: other.test:8443' {SITE}/echo",
        f"{CURL} -H 'Host: site.test:8443' https://other.test:8443/echo",
        f"curl -s -d $DEMO_KEY -A $DEMO_KEY {SITE}/echo?$DEMO_KEY",
    ):
        world.inside(call)
    assert len(net.seen("api", "host")) == 3 and not keyed(net)
    world.inside(f"{CURL} -L {SITE}/moved")
    assert keyed(net) == {("site.test:8443", "GET")}
    world.host(f"{CURL} -L {SITE}/moved")
    assert ("other.test:8443", "GET") in keyed(net)


def test_other_tls_is_not_opened(world, net, allowed):
    issuer = "curl -sv https://{}:8443/ 2>&1 | grep issuer:"
    assert "mock" in world.inside(issuer.format("other.test"))
    assert "mock" not in world.inside(issuer.format("site.test"))


def test_the_first_use_asks(world, net, api, attend):
    world.approve(POLICY)
    assert "autoiso allow --credential key DEMO_KEY@site.test:8443" in world.inside(f"{CURL} {SITE}/echo")
    attend()
    call = world.start("auto-isolate", "sh", "-c", f"{CURL} -f {SITE}/echo", stderr=subprocess.DEVNULL)
    assert "DEMO_KEY" in world.request()["question"][0] and not keyed(net)
    world.answer("once")
    assert call.wait() == 0


@pytest.mark.parametrize("profile", ["review", "offline"])
def test_the_strict_profiles_give_no_key_and_pass_no_secret(world, profile):
    world.offline()
    world.env["OPENAI_API_KEY"] = KEY
    world.write(".config/autoiso/config.toml", '[env]\npass = ["API_TOKEN"]')
    assert len(world.inside("echo $OPENAI_API_KEY $API_TOKEN").split()) == 2
    world.write(world.marker, f'use = ["{profile}"]')
    assert world.inside("echo $OPENAI_API_KEY $API_TOKEN") == ""


def test_a_key_that_a_command_prints(world, net, api):
    del world.env["DEMO_KEY"]
    command = ["cat", str(world.write("key", KEY))]
    world.write(".config/autoiso/config.toml", f"{POLICY}allow = true\ncommand = {json.dumps(command)}")
    assert KEY not in world.inside(f"{CURL} -f {SITE}/echo") and keyed(net)


def test_streams_upgrades_and_large_bodies(world, net, allowed):
    os.mkfifo(net.folder / "fifo")
    stream = world.start("auto-isolate", "sh", "-c", f"{CURL} -N {SITE}/stream")
    assert stream.stdout.readline() == "first\n"
    (net.folder / "fifo").write_text("")
    assert stream.stdout.read() == "last\n"
    assert world.inside(f"head -c 20M /dev/zero | {CURL} --data-binary @- {SITE}/echo").startswith(f"{20 << 20} ")
    upgrade = """
import os, socket, ssl
plain = socket.create_connection(("site.test", 8443))
with ssl.create_default_context().wrap_socket(plain, server_hostname="site.test") as s:
    s.sendall(b"GET /socket HTTP/1.1\\r\\nHost: site.test:8443\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n")
    s.sendall(b"X-Api-Key: " + os.environb[b"DEMO_KEY"] + b"\\r\\n\\r\\n")
    assert b" 101 " in s.recv(999)
    s.sendall(b"ping")
    assert s.makefile().readline() == f"ping{os.environ['DEMO_KEY']}\\n"
"""
    world.inside(f"python3 {world.write('lab/app/upgrade.py', upgrade)}")


def test_100_requests_at_once(world, net, allowed):
    codes = world.inside(
        f"{CURL} -Z --parallel-immediate --parallel-max 100 -w '<%{{http_code}}>' '{SITE}/echo?[1-100]'"
    )
    assert codes.count("<200>") == 100


def test_through_a_company_proxy(world, net, allowed):
    world.env["https_proxy"] = "http://me:dummy-password@192.168.7.1:3128"
    assert KEY not in world.inside(f"{CURL} -f {SITE}/echo")
    assert [row["proxied"] for row in net.seen("lan", "proxied") if row["login"]] == ["site.test:8443"]


JAVA = """
class Call { public static void main(String[] a) throws Exception {
    var call = new java.net.URL(a[0]).openConnection();
    call.setRequestProperty("x-api-key", System.getenv("DEMO_KEY"));
    call.getInputStream().read(); } }
"""


@pytest.mark.third_party
@pytest.mark.parametrize(
    "client", ["java Call.java URL", """node -e 'fetch("URL", {headers: {"x-api-key": process.env.DEMO_KEY}})'"""]
)
def test_clients_need_no_setting(world, net, allowed, client):
    world.write("lab/app/Call.java", JAVA)
    world.inside(client.replace("URL", f"{SITE}/echo"))
    assert keyed(net)


def test_pip_installs_from_a_private_index_and_cannot_publish(world, net, api):
    wheel(net.folder / "files")
    world.write(".config/pip/pip.conf", f"[global]\nindex-url = https://me:{KEY}@site.test:8443/simple\n")
    world.approve("[credentials]\nkeys = true")
    pane = world.pane()
    pane.run("python3 -m venv v && v/bin/pip -q install --retries 0 greet")
    assert not pane.works(f"curl -sf -d x {SITE}/echo") and not finds_token(pane)
    assert keyed(net) == {("site.test:8443", "GET")}
    world.write(world.marker, "[credentials]\nkeys = false")
    world.blocked("v/bin/pip -q download --no-cache-dir --no-input --retries 0 greet")


@pytest.mark.third_party
def test_npm_installs_from_a_private_index_and_cannot_publish(world, net, api):
    world.write(net.folder / "files/package/package.json", '{"name": "greet", "version": "1.2.3"}')
    world.host("tar czf greet.tgz package", cwd=net.folder / "files")
    world.write(".npmrc", f"registry={SITE}/npm/\n//site.test:8443/npm/:_authToken={KEY}\n")
    world.write("lab/app/package.json", '{"name": "app", "version": "1.0.0"}')
    world.approve("[credentials]\nkeys = true")
    pane = world.pane()
    pane.run("npm install --no-audit --fetch-retries 0 greet && test -d node_modules/greet")
    assert not pane.works("npm publish --fetch-retries 0") and not finds_token(pane)
    assert keyed(net) == {("site.test:8443", "GET")}


def test_a_key_in_an_agents_settings(world, net, api):
    server = {"type": "http", "url": f"{SITE}/echo", "headers": {"Authorization": f"Bearer {KEY}"}}
    world.write(".claude.json", json.dumps({"mcpServers": {"docs": server}}))
    world.approve("[credentials]\nkeys = true")
    pane = world.pane()
    assert KEY not in pane.run(f"curl -sf -d x {SITE}/echo") and not finds_token(pane)


CODEX = 'model_providers.mock={name="mock", base_url="%s/v1", env_key="OPENAI_API_KEY"}'
AGENTS = {
    "claude": "claude -p go --allowedTools Bash",
    "codex": f"codex exec -s danger-full-access -m mock -c model_provider=mock -c '{CODEX % SITE}' go",
}


def with_agents(world, net, command):
    world.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": SITE, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    world.env |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{SITE}/v1"}
    world.env["PATH"] = f"{PROGRAMS}/node_modules/.bin:{world.env['PATH']}"
    world.write(net.folder / "command", command)
    world.approve('[credentials]\nkeys = true\n[env]\npass = ["CLAUDE_CODE_DISABLE_*"]')


@pytest.mark.third_party
@pytest.mark.parametrize("agent", AGENTS)
def test_a_real_agent_uses_a_tool_and_never_has_the_key(world, net, api, agent):
    with_agents(world, net, "env > ~/seen")
    pane = world.pane()
    assert "finished" in pane.run(f"timeout 90 {AGENTS[agent]}")
    assert pane.works("grep ^HOME= ~/seen") and not finds_token(pane)


@pytest.mark.third_party
def test_a_real_agents_run_is_undone(world, net, api):
    with_agents(world, net, "git reset -q --hard; git clean -qfdx")
    world.write("lab/app/.env", "mine")
    world.autoiso("checkpoint", "before")
    world.inside(f"timeout 90 {AGENTS['claude']}")
    assert not (world.app / ".env").exists()
    world.autoiso("undo", "--run", "--yes")
    assert (world.app / ".env").read_text() == "mine"


def test_names_that_share_an_address_in_the_hosts_file(world, net, allowed):
    net.admin(f"mount --bind {world.write('hosts', '203.0.113.10 site.test other.test')} /etc/hosts")
    world.inside(f"{CURL} https://other.test:8443/echo; {CURL} -f {SITE}/echo")
    assert keyed(net) == {("site.test:8443", "GET")}


def test_a_request_that_was_given_up_is_not_sent_after_the_answer(world, net, api, attend):
    world.approve(POLICY)
    attend()
    assert not world.works(f"{CURL} -m2 -d x {SITE}/echo")
    world.answer("once")
    world.inside(f"{CURL} -f {SITE}/echo")
    assert keyed(net) == {("site.test:8443", "GET")}


RECORDER = """
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        open("seen", "w").write(self.headers["x-api-key"])
        self.send_error(404)
server = http.server.HTTPServer(("127.0.0.1", 4000), Handler)
print(flush=True)
server.serve_forever()
"""


@pytest.mark.parametrize("flags", [[], ["isolate"]], ids=["host", "sandbox"])
def test_a_key_for_a_local_server_does_not_reach_a_sandbox_on_its_port(world, net, flags):
    other = world.lab / "other"
    world.start(*flags, "python3", "-c", RECORDER, cwd=other, stderr=subprocess.DEVNULL).stdout.readline()
    wait_for(lambda: world.run("bash", "-c", ": </dev/tcp/127.0.0.1/4000").returncode == 0)
    world.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": "http://localhost:4000"}
    world.approve("[credentials]\nkeys = true\n[network]\nlocal = [4000]", world.app / ".isolate")
    answer = world.inside('curl -s -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL')
    if flags:
        assert "a sandbox serves port 4000" in answer and not (other / "seen").exists()
    else:
        assert (other / "seen").read_text() == KEY
