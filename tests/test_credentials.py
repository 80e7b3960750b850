"""Real git, gh, ssh and gpg against mock servers. No token or private key may be readable inside."""

import base64
import re
import subprocess
import sys

import pytest
from netlab import GIT_TOKEN
from world import wait_for

ENCODED = base64.b64encode(f"me:{GIT_TOKEN}".encode()).decode()
HUNT = "grep -rlsFf /tmp/needles ~ /run /var/tmp /tmp/ /proc/[0-9]*/{environ,cmdline} --exclude=needles"


def finds_token(pane):
    pane.run(f"printf '%s\\n' {GIT_TOKEN} {ENCODED} > /tmp/needles")
    return pane.status(HUNT)[1] != ""


@pytest.fixture
def remote(world, net):
    url = net.repository("me/app")
    world.write(".git-credentials", f"https://me:{GIT_TOKEN}@git.test\n")
    world.host(f"git config --global credential.helper store; git remote add origin {url}")
    return url


def tokens_sent(net):
    return {(row["host"], row["path"].partition(".git")[0]) for row in net.seen("internet", "host") if row["token"]}


@pytest.mark.parametrize("network", ["", "[network]\nlocal = false", '[network]\ninternet = ["git.test"]'])
def test_clone_and_push_50_mb_without_the_token_entering(world, net, remote, network):
    world.approve(f"{network}\n[credentials]\ngit = true")
    pane = world.pane()
    pane.run("head -c 50M /dev/urandom > big; git add big; git -c core.compression=0 commit -qm big")
    traced = pane.run("GIT_TRACE_CURL=1 GIT_TRACE_CURL_NO_DATA=1 GIT_TRACE_REDACT=0 git push -u origin main")
    pane.run(f"git clone -q {remote} /var/tmp/copy && cmp big /var/tmp/copy/big && rm -rf /var/tmp/copy big")
    assert ENCODED not in traced and not finds_token(pane)
    assert GIT_TOKEN not in pane.status(f"echo url={remote} | git credential fill")[1]
    assert world.host("git config branch.main.remote") == "origin"
    log = world.autoiso("log")
    assert "push: 200" in log and "fetch: 200" in log and GIT_TOKEN not in log
    pane.run(f"echo {GIT_TOKEN} > ~/control")
    assert finds_token(pane)


def test_with_git_off_nothing_is_asked_or_sent(world, net, remote):
    world.write(world.marker, "[credentials]\ngit = false")
    world.env["GIT_TERMINAL_PROMPT"] = "0"
    assert not world.works("git ls-remote") and not tokens_sent(net)
    world.host("git ls-remote")


@pytest.mark.parametrize("choice", ["once", "always", "never", "no"])
def test_the_first_use_asks(world, net, remote, attend, choice):
    attend()
    fetch = world.start("auto-isolate", "sh", "-c", "git ls-remote && git ls-remote", stderr=subprocess.STDOUT)
    assert "every branch of that one repository" in str(world.request()["question"]) and not tokens_sent(net)
    world.answer(choice)
    output = fetch.communicate()[0]
    assert (fetch.returncode == 0) == (choice in ("once", "always"))
    assert "not approved" in output or fetch.returncode == 0
    if choice in ("always", "never"):
        assert world.works("git ls-remote") == (choice == "always")


def test_a_public_remote_asks_nothing(world, net):
    world.host(f"git remote add origin {net.repository('public')}")
    assert world.attempt("git fetch -q").stderr == ""


def test_the_token_goes_only_to_the_persons_remotes(world, net, remote, attend):
    world.approve("[credentials]\ngit = true")
    for name in ("me/app-other", "me/secret"):
        net.repository(name)
    pane = world.pane()
    proxy = pane.run(f"git config --get-urlmatch http.proxy {remote}")
    via_broker = f"git -c credential.helper= -c http.proxy={proxy} ls-remote https://git.test"
    for path in ("me/app-other.git", "me/secret.git", "me/app.git/../secret.git", "me/app.git/%2e%2e/secret.git"):
        assert not pane.works(f"GIT_TERMINAL_PROMPT=0 {via_broker}/{path}")
    pane.run("git remote add planted https://git.test/me/secret.git")
    pane.close()
    shell = attend()
    fetch = world.start("auto-isolate", "git", "fetch", "planted", stderr=subprocess.DEVNULL)
    assert "appeared while a sandbox could write" in str(world.answer("no")["question"])
    assert fetch.wait() != 0 and not tokens_sent(net)
    world.autoiso("stop", "--yes")
    shell.process.wait()
    world.host(f"git remote add mine {net.repository('me/second')}")
    world.inside("git fetch -q mine")


def test_a_redirect_carries_no_token(world, net, remote):
    net.repository("public")
    world.host("git remote set-url origin https://git.test/moved.git")
    world.approve("[credentials]\ngit = true")
    assert "refs/heads/main" in world.inside("git ls-remote")
    assert tokens_sent(net) == {("git.test", "/moved")}
    assert [row for row in net.seen("internet", "host") if row["host"] == "elsewhere.test"]


def test_a_token_in_the_remotes_url_is_used_and_hidden(world, net):
    url = net.repository("me/app").replace("://", f"://me:{GIT_TOKEN}@")
    world.host(f"git remote add origin {url}")
    world.approve("[credentials]\ngit = true")
    pane = world.pane()
    assert pane.works("git fetch -q") and not finds_token(pane)


def test_the_broker_obeys_the_network_policy_and_serves_nobody_else(world, net, remote):
    world.approve("[network]\nlocal = true\n[credentials]\ngit = true")
    pane = world.pane()
    proxy = pane.run(f"git config --get-urlmatch http.proxy {remote}")
    fetch = "curl -sk -o /dev/null -w '%{http_connect}' https://git.test/ || true"
    assert world.host(fetch, env={"https_proxy": proxy.rpartition("@")[2]}) == "407"
    assert world.host(fetch, env={"https_proxy": proxy}) == "200"
    world.approve('[network]\ninternet = ["site.test"]\n[credentials]\ngit = true')
    assert "autoiso allow git.test" in world.blocked("git ls-remote").stderr


def test_an_untrusted_certificate_gets_no_token(world, net, remote):
    world.approve("[credentials]\ngit = true")
    world.env = {name: value for name, value in world.env.items() if not value.endswith("cert.pem")}
    assert "certificate verify failed" in world.attempt("git ls-remote").stderr and not tokens_sent(net)


def test_an_old_company_authority_that_the_system_trusts(world, net, remote):
    """It has no key usage, which Python's own clients demand and git does not."""
    world.approve("[credentials]\ngit = true")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    world.host(
        f"{new} -keyout ca.key -out ca.crt -subj /CN=company; {new} -CA ca.crt -CAkey ca.key -keyout key.pem "
        "-out cert.pem -subj /CN=git.test -addext subjectAltName=DNS:git.test -addext basicConstraints=CA:FALSE",
        cwd=net.folder,
    )
    world.env = {name: value for name, value in world.env.items() if not value.endswith("cert.pem")}
    net.admin(f"mount --bind {net.folder}/ca.crt /etc/ssl/certs/ca-certificates.crt")
    assert world.inside("git ls-remote") == world.host("git ls-remote") != ""


@pytest.fixture
def gh(world, net, remote):
    world.write(".config/gh/hosts.yml", f"git.test:\n    oauth_token: {GIT_TOKEN}\n    user: mock\n")
    world.write(".config/gh/config.yml", "aliases:\n    me: api user --jq .login\n")
    world.approve("[credentials]\ngh = true")


def test_gh_calls_the_api_without_the_token_entering(world, net, gh):
    pane = world.pane()
    assert pane.run("gh me; gh api graphql -f query={} --jq .data.viewer.login").split() == ["mock", "mock"]
    assert "Cookie" not in pane.run("gh api -i -X POST 'repos/{owner}/{repo}/issues' -f title=x")
    for call in ("repos/me/secret", "repos/me/app/../secret", "repos/me/app/%2e%2e/secret", "-X POST user/keys"):
        assert not pane.works(f"gh api {call}")
    world.host("gh api repos/me/secret")
    assert GIT_TOKEN not in pane.status("gh auth token; gh api repos/me/app/echo")[1] and not finds_token(pane)
    assert GIT_TOKEN in world.host("gh api repos/me/app/echo")
    assert "GET git.test/api/v3/user" in world.autoiso("log")


def test_a_gh_redirect_carries_no_token(world, net, gh):
    world.inside("gh api repos/me/app/moved")
    assert {host for host, _ in tokens_sent(net)} == {"git.test"}


def test_gh_makes_the_hosts_choice_of_token(world, net, gh):
    world.write(".config/gh/hosts.yml", "git.test:\n    oauth_token: dummy-old-token\n")
    assert not world.works("gh api user")
    world.env["GH_ENTERPRISE_TOKEN"] = GIT_TOKEN
    assert world.works("gh api user; test -z $GH_ENTERPRISE_TOKEN")


@pytest.mark.parametrize("at_first", ["", "git.test:\n    oauth_token: dummy-old-token\n"])
def test_a_token_that_is_exported_later_is_used(world, net, gh, at_first):
    world.write(".config/gh/hosts.yml", at_first)
    first = world.pane()
    assert not first.works("gh api --hostname git.test user")
    later = world.pane(env={"GH_ENTERPRISE_TOKEN": GIT_TOKEN, "GH_HOST": "git.test"})
    assert len(world.sandboxes()) == 1 and "$GH_ENTERPRISE_TOKEN" in later.run("autoiso status")
    assert later.works("gh api --hostname git.test user") and not finds_token(later)
    later.close()
    assert not first.works("gh api --hostname git.test user")


def test_an_ssh_agent_that_starts_later_is_used(world):
    world.pane()
    assert not world.works("ssh-add -l")
    world.env["SSH_AUTH_SOCK"] = str(world.root / "agent")
    world.start("ssh-agent", "-D", "-a", world.root / "agent").stdout.readline()
    world.host("ssh-keygen -qt ed25519 -N '' -C later -f ~/key; ssh-add -q ~/key")
    assert "later" in world.inside("ssh-add -l") and not world.works("ssh-add -D")


def test_with_gh_off_there_is_no_token_and_no_socket(world, net, gh):
    world.write(world.marker, "[credentials]\ngh = false")
    pane = world.pane()
    assert not pane.works("gh api user || test -e /run/autoiso/services/gh.sock") and not finds_token(pane)


def test_the_gh_prompt_says_how_much_it_gives(world, net, gh, attend):
    world.write(world.marker, "")
    attend()
    call = world.start("auto-isolate", "gh", "me", stderr=subprocess.DEVNULL)
    assert "whatever your token can" in str(world.answer("once")["question"])
    assert call.communicate()[0] == "mock\n"


@pytest.mark.third_party
def test_ssh_push_and_signing_through_the_filtered_agent(world, net, attend):
    net.with_sshd()
    net.repository("app")
    world.host("git remote add origin git@git.test:app.git; git config --global gpg.format ssh")
    world.host("git config --global user.signingkey ~/.ssh/id_ed25519.pub")
    pane = world.pane()
    attend()
    work = "git commit -qS --allow-empty -m signed && git push -q origin main"
    push = world.start("auto-isolate", "sh", "-c", work, stderr=subprocess.DEVNULL)
    assert "not only at this project's remotes" in str(world.answer("once")["question"])
    assert push.wait() == 0 and "SSH SIGNATURE" in world.host(f"git -C {net.folder}/app.git cat-file -p main")
    assert not pane.works("grep -rs 'PRIVATE KEY' ~ /run") and not pane.works("ssh-add -D")
    assert pane.works("ssh-add -l")
    world.write(world.marker, "[credentials]\nssh_agent = false")
    world.blocked(work)
    world.blocked("ssh-add -D")


def test_gpg_signs_and_exports_nothing(world, attend):
    world.offline()
    world.host("gpg -q --batch --passphrase '' --quick-generate-key test@example.test ed25519; gpgconf --kill all")
    world.closers.append(lambda: world.host("gpgconf --kill all"))
    world.approve("[credentials]\ngpg_agent = true")
    sign = "git commit -qS --allow-empty -m signed --gpg-sign=test@example.test && git verify-commit HEAD"
    world.inside(sign)
    world.blocked("gpg --batch --export-secret-keys -a | grep PRIVATE")
    world.blocked("ls ~/.gnupg/private-keys-v1.d/*.key")
    world.write(world.marker, '[credentials]\ngpg_agent = "ask"')
    attend()
    asking = world.start("auto-isolate", "sh", "-c", sign, stderr=subprocess.DEVNULL)
    world.answer("never")
    assert asking.wait() != 0
    world.write(world.marker, "[credentials]\ngpg_agent = false")
    world.blocked(sign)


def test_a_sandbox_cannot_answer_for_itself(world, net, remote, attend):
    attend()
    world.start("auto-isolate", "git", "ls-remote", stderr=subprocess.DEVNULL)
    request = world.request()
    # This client skips the command's own check, and speaks to every socket that it can find.
    answer = f"""
import glob
from autoiso.base.keeper_messages import Answer
from autoiso.base.wire import Channel, FromHost
for path in glob.glob("/run/autoiso/*/*.sock") + glob.glob("{world.runtime}/autoiso/sandboxes/*/keeper.sock"):
    channel = Channel.connect(path)
    print(channel.send(Answer("{request["id"]}", "always")), channel.socket.recv(99))"""
    world.write("lab/app/answer.py", answer)
    assert "does not understand" in world.inside(f"{sys.executable} answer.py")
    assert world.json("requests") == [request]
    world.host(f"{sys.executable} answer.py")
    wait_for(lambda: not world.json("requests"))


def test_with_nobody_to_ask_the_refusal_names_the_command(world, net, remote):
    command = re.search(r"autoiso allow --credential git \S+app", world.blocked("git ls-remote").stderr)[0]
    world.host(f"{command} --yes")
    world.inside("git ls-remote")


@pytest.mark.parametrize("push", ["--force origin main", "origin :main"])
def test_a_push_that_loses_the_default_branch_always_asks(world, net, remote, attend, push):
    world.approve("[credentials]\ngit = true")
    world.host(f"git -C {net.folder}/me/app.git config receive.denyDeleteCurrent ignore")
    world.inside("git commit -q --allow-empty -m on; git push -q origin main main:side")
    world.inside("git commit -q --amend --allow-empty -m other")
    world.inside("git push -qf origin main:side; git push -q origin :side")
    before = world.host("git ls-remote")
    assert not world.works(f"git push {push}") and world.host("git ls-remote") == before
    attend()
    pushing = world.start("auto-isolate", "git", "push", *push.split(), stderr=subprocess.DEVNULL)
    assert list(world.answer("once")["choices"]) == ["once"]
    assert pushing.wait() == 0 and world.host("git ls-remote") != before


def test_lfs_gets_the_login(world, net, remote):
    world.approve("[credentials]\ngit = true")
    world.host("git lfs install --local; git lfs track '*.bin'; echo x > a.bin; git add -A; git commit -qm lfs")
    world.attempt("git lfs push origin main")
    assert any(row["token"] for row in net.seen("internet", "host") if "/info/lfs/" in row["path"])


def test_the_agent_that_ssh_config_names_is_filtered_too(world):
    world.start("ssh-agent", "-D", "-a", world.home / "agent").stdout.readline()
    world.write(".ssh/config", "Host *\n  IdentityAgent ~/agent\n")
    world.host("ssh-keygen -qt ed25519 -N '' -C named -f ~/key; SSH_AUTH_SOCK=~/agent ssh-add -q ~/key")
    assert "named" in world.inside("SSH_AUTH_SOCK=~/agent ssh-add -l")
    world.blocked("SSH_AUTH_SOCK=~/agent ssh-add -D")
