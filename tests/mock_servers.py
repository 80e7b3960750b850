"""The servers of one mock machine: `mock_servers.py ROLE FOLDER`. Each logs what it sees to FOLDER/ROLE.log."""

import base64
import json
import os
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

ROLE, FOLDER = sys.argv[1:]
TOKEN = os.environ["MOCK_TOKEN"]
NAMES = {"printer.lan": "192.168.7.1", "rebound.test": "192.168.7.1", "loop.test": "127.0.0.1"}


def log(**fields):
    with open(f"{FOLDER}/{ROLE}.log", "a") as file:
        file.write(json.dumps(fields) + "\n")


def copy(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Tcp(socketserver.ThreadingTCPServer):
    address_family, allow_reuse_address, daemon_threads, request_queue_size = socket.AF_INET6, True, True, 2000

    def handle_error(self, *_):
        pass


class Udp(socketserver.UDPServer):
    """Bound to one address, so that it answers from that address."""

    def __init__(self, address, handler):
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, handler)


class Tls(Tcp):
    def finish_request(self, request, address):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(f"{FOLDER}/cert.pem", f"{FOLDER}/key.pem")
        with context.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, address)


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        if isinstance(self.request, tuple):
            self.request[1].sendto(ROLE.encode(), self.client_address)
        else:
            self.request.sendall(ROLE.encode())
            copy(self.request, self.request)


class Dns(socketserver.BaseRequestHandler):
    def handle(self):
        query, server = self.request
        end = query.index(b"\0", 12) + 5
        name = "".join(chr(byte) if byte > 44 else "." for byte in query[13 : end - 5])
        log(dns=name)
        is_ipv4 = query[end - 4 : end - 2] == b"\0\1"
        address = NAMES.get(name, "203.0.113.10") if is_ipv4 else "2001:db8:1::10" * name.startswith("six.")
        packed = socket.inet_pton(socket.AF_INET if is_ipv4 else socket.AF_INET6, address) if address else b""
        answer = b"\xc0\x0c" + query[end - 4 : end] + struct.pack(">IH", 60, len(packed)) + packed if packed else b""
        header = query[:2] + struct.pack(">5H", 0x8180, 1, bool(answer), 0, 0)
        server.sendto(header + query[12:end] + answer, self.client_address)


class Ssh(socketserver.BaseRequestHandler):
    def handle(self):
        become = f'mount --bind {FOLDER}/passwd /etc/passwd; exec unshare --map-user=4242 --map-group=4242 "$@"'
        sshd = ["/usr/sbin/sshd", "-i", "-f", f"{FOLDER}/sshd_config"]
        subprocess.run(
            ["unshare", "--mount", "sh", "-ec", become, "sh", *sshd], stdin=self.request, stdout=self.request
        )


class Web(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        parts = []
        while size := int(self.rfile.readline(), 16):
            parts.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(parts)

    def do_GET(self):
        login, body = self.headers["Authorization"] or "", self.body()
        has_token = TOKEN in (base64.b64decode(login[6:]).decode() if login.startswith("Basic ") else login)
        log(host=self.headers["Host"], method=self.command, path=self.path, token=has_token, login=bool(login))
        url = urlsplit(self.path)
        if url.path.startswith("/files/"):
            with open(f"{FOLDER}{url.path}", "rb") as file:
                return self.reply(200, file.read())
        if url.path.startswith("/simple/greet"):
            return self.reply(200, b'<a href="/files/greet-1-py3-none-any.whl">x</a>', Content_Type="text/html")
        if url.path == "/npm/greet":
            return self.reply(200, b'{"name": "greet", "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": '
                              b'{"name": "greet", "version": "1.2.3"}}}')  # fmt: skip
        if not (".git/" in url.path or url.path.startswith("/api/")):
            return self.reply(200, f"{ROLE} {len(body)}".encode() if body else ROLE.encode())
        if not has_token and "public" not in url.path:
            return self.reply(401, b"{}", WWW_Authenticate="Basic")
        if "moved" in url.path:
            return self.reply(302, Location=f"https://elsewhere.test{self.path.replace('moved', 'public')}")
        if url.path.startswith("/api/"):
            answer = {"login": "mock", "data": {"viewer": {"login": "mock"}}} | (
                {"echo": login} if "echo" in url.path else {}
            )
            return self.reply(200, json.dumps(answer).encode(), Content_Type="application/json", Set_Cookie="session=1")
        return self.git(url, body)

    do_POST = do_DELETE = do_GET

    def git(self, url, body):
        env = {"GIT_PROJECT_ROOT": FOLDER, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "mock", "PATH": os.defpath}
        env |= {"PATH_INFO": url.path, "QUERY_STRING": url.query, "REQUEST_METHOD": self.command}
        for name in ("Content-Type", "Content-Encoding", "Git-Protocol"):
            env[("HTTP_" * (name != "Content-Type") + name).upper().replace("-", "_")] = self.headers[name] or ""
        printed = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = printed.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self.reply(int(headers.pop("Status", "200").split()[0]), content, **headers)


class CompanyProxy(Web):
    def do_GET(self):
        log(proxied=self.path, login=self.headers["Proxy-Authorization"])
        self.reply(200, b"via-company")

    def do_CONNECT(self):
        log(proxied=self.path, login=self.headers["Proxy-Authorization"])
        with socket.create_connection(("203.0.113.10", int(self.path.rpartition(":")[2]))) as server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=(self.connection, server), daemon=True).start()
            copy(server, self.connection)
        self.close_connection = True


addresses = subprocess.check_output(["ip", "-j", "address"], text=True)
own = [a["local"] for link in json.loads(addresses) for a in link["addr_info"] if a["scope"] != "link"]
servers = [Tcp(("::", port), Echo) for port in (7000, 7001)]
servers += [Udp((address, port), Echo) for address in own for port in (7000, 7001)]
if ROLE == "internet":
    servers += [Tcp(("::", 80), Web), Tls(("::", 443), Web), Tcp(("::", 22), Ssh), Tcp(("::", 2222), Ssh)]
elif ROLE == "lan":
    servers += [Tcp(("::", 80), Web), Udp(("192.168.7.1", 53), Dns), Tcp(("::", 3128), CompanyProxy)]
else:
    servers += [Udp(("127.0.0.53", 53), Dns)]
for server in servers:
    threading.Thread(target=server.serve_forever, args=(60,), daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
