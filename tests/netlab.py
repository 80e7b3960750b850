"""A host, a LAN and an internet, all mocks, in namespaces with no link to the machine's network."""

import json
import os
import subprocess
import sys
from pathlib import Path

GIT_TOKEN = "dummy-host-token-0123456789"
PLACES = {
    "internet": ["203.0.113.10", "2001:db8:1::10"],
    # The second is public, but in the host's own prefix.
    "lan": ["192.168.7.1", "2001:db8:7::1"],
    "host": ["127.0.0.1", "::1", "192.168.7.2", "2001:db8:7::2"],
}

# Prints who answers at each address, or why nobody does.
PROBE = """
import json, socket, sys, time
results = {}
for target in sys.argv[1:]:
    kind, address, port, *device = target.split(",")
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, 1 if kind == "tcp" else 2) as s:
        s.settimeout(3)
        try:
            if device:
                s.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device[0].encode())
            s.connect((address, int(port)))
            if kind == "udp":
                s.send(b"x")
            results[target] = s.recv(100).decode() or "refused"
        except TimeoutError:
            results[target] = "timed out"
        except OSError:
            results[target] = "refused"
print(json.dumps(results))
"""

_WIRING = """
export PATH=$PATH:/usr/sbin
on() { local pid=$1; shift; nsenter -t $pid -n sh -ec "$*"; }
for pid in $HOST $LAN $NET; do on $pid 'ip link set lo up; sysctl -qw net.ipv6.conf.default.accept_dad=0'; done
ip link add wire type veth peer name near netns $LAN
on $LAN ip link add far type veth peer name wire netns $NET
link() { on $1 "ip address add $3/24 dev $2; ip address add $4/64 dev $2; ip link set dev $2 up"; }
link $HOST wire 192.168.7.2 2001:db8:7::2; link $LAN near 192.168.7.1 2001:db8:7::1
link $LAN far 203.0.113.1 2001:db8:1::1; link $NET wire 203.0.113.10 2001:db8:1::10
on $LAN sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1
ip route add default via 192.168.7.1; ip route add default via 2001:db8:7::1
on $NET 'ip route add default via 203.0.113.1; ip route add default via 2001:db8:1::1'
mount --bind $FOLDER/resolv.conf /etc/resolv.conf
mount --bind $FOLDER/../passwd /etc/passwd
"""


class Netlab:
    def __init__(self, world):
        self.world = world
        self.folder = world.root / "net"
        world.write(self.folder / "resolv.conf", "nameserver 192.168.7.1\n")
        world.write("lab/app/probe.py", PROBE)
        world.passwd()
        self.holders = {"host": self._hold("unshare", "--map-root-user", "--net", "--mount")}
        self.enter = ["nsenter", "-t", str(self.holders["host"]), "-U", "-n", "-m", "--preserve-credentials"]
        for name in ("lan", "internet"):
            self.holders[name] = self._hold(*self.enter, "unshare", "--net")
        self.admin(_WIRING)
        self._certify()
        servers = [self._serve(role) for role in PLACES]
        assert [server.stdout.readline() for server in servers] == ["ready\n"] * 3
        user = ["unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}"]
        world.prefix = [*self.enter, *user, "env", "-C", "{cwd}"]

    def _hold(self, *argv):
        holder = self.world.start(*argv, "sh", "-c", "echo; exec cat")
        holder.stdout.readline()
        return holder.pid

    def admin(self, script):
        pids = dict(zip(("HOST", "LAN", "NET"), map(str, self.holders.values()), strict=True))
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "FOLDER": str(self.folder), **pids}
        subprocess.run([*self.enter, "bash", "-ec", script], env=env, check=True)

    def _certify(self):
        names = ",".join(f"DNS:{name}.test" for name in ("site", "git", "elsewhere", "other"))
        self.world.host(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem "
            f"-subj /CN=mock -addext subjectAltName={names}; cp cert.pem ~/lab/app/",
            cwd=self.folder,
        )
        for name in ("SSL_CERT_FILE", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT"):
            self.world.env[name] = str(self.world.app / "cert.pem")

    def _serve(self, role):
        script = Path(__file__).with_name("mock_servers.py")
        return self.start_on(role, sys.executable, "-I", script, role, self.folder)

    def start_on(self, role, *argv):
        place = [*self.enter, "nsenter", "-t", str(self.holders[role]), "-n"]
        env = {"MOCK_TOKEN": GIT_TOKEN, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        return self.world.start(*argv, env=env, prefix=place)

    def seen(self, role, key):
        """What a machine's servers logged."""
        log = self.folder / f"{role}.log"
        return [row for row in map(json.loads, log.read_text().splitlines()) if key in row] if log.exists() else []

    def probe(self, *targets, run=None):
        printed = (run or self.world.inside)(f"python3 probe.py {' '.join(targets)}")
        # In a pane, one of autoiso's notices can arrive before the result or after it.
        [result] = [line for line in printed.splitlines() if not line.startswith("autoiso: ")]
        return json.loads(result)

    def repository(self, name):
        self.world.host(f"git clone -q --bare . {self.folder}/{name}.git")
        return f"https://git.test/{name}.git"

    def with_sshd(self):
        """The host gets a key, an agent that holds it, and the server in known_hosts."""
        world, folder = self.world, self.folder
        world.write(folder / "passwd", f"git:x:4242:4242::{folder}:/bin/sh\n")
        settings = f"HostKey {folder}/host_key\nAuthorizedKeysFile {world.home}/.ssh/id_ed25519.pub\nStrictModes no\n"
        world.write(folder / "sshd_config", settings)
        world.host(f"""rm ~/.ssh/id_ed25519; for key in ~/.ssh/id_ed25519 {folder}/host_key; do
            ssh-keygen -qt ed25519 -N '' -f $key; done
            echo "git.test,[git.test]:2222 $(cat {folder}/host_key.pub)" > ~/.ssh/known_hosts""")
        world.env["SSH_AUTH_SOCK"] = str(world.root / "agent")
        world.start("ssh-agent", "-D", "-a", world.root / "agent").stdout.readline()
        world.host("ssh-add -q")
