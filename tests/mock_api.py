"""An API, two model providers and a private index, on port 8443: `mock_api.py FOLDER`. All want the mock token."""

import base64
import json
import os
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER, TOKEN = Path(sys.argv[1]), os.environ["MOCK_TOKEN"]
TARBALL = "https://site.test:8443/npm/greet/-/greet.tgz"


def claude_events(request):
    """It asks for one command, and then ends."""
    calls = any(tool["name"] == "Bash" for tool in request.get("tools", [])) and "tool_result" not in str(
        request["messages"][1:]
    )
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "finished"}
    if calls:
        block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command()})}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": request["model"], "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def codex_events(request):
    item = {
        "type": "function_call",
        "call_id": "1",
        "name": "exec_command",
        "arguments": json.dumps({"cmd": command()}),
    }
    if any(each.get("type") == "function_call_output" for each in request["input"]):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "finished"}]}
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r"}},
    ]


def command():
    return (FOLDER / "command").read_text()


class Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", kind="application/json", **headers):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body), "Content-Type": kind} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        login = self.headers["X-Api-Key"] or self.headers["Authorization"] or ""
        login = base64.b64decode(login[6:]).decode() if login.startswith("Basic ") else login
        with open(FOLDER / "api.log", "a") as log:
            row = {
                "host": self.headers["Host"],
                "method": self.command,
                "path": self.path,
                "port": self.client_address[1],
            }
            print(json.dumps(row | {"token": TOKEN in f"{login}{self.headers}{self.path}{body}"}), file=log)
        if TOKEN not in login:
            return self.reply(401, b"{}")
        return self.answer(self.path.partition("?")[0], login.encode(), body)

    do_POST = do_PUT = do_GET

    def answer(self, path, login, body):
        if path in ("/v1/messages", "/v1/responses") and body:
            events = (claude_events if path == "/v1/messages" else codex_events)(json.loads(body))
            text = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
            self.reply(200, text.encode(), "text/event-stream")
        elif path == "/moved":
            self.reply(307, Location="https://other.test:8443/echo")
        elif path == "/stream":  # The rest comes only once the client has read the start.
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nfirst\n\r\n")
            (FOLDER / "fifo").read_bytes()
            self.wfile.write(b"5\r\nlast\n\r\n0\r\n\r\n")
        elif path == "/socket":
            self.wfile.write(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            self.wfile.write(self.rfile.read(4) + login + b"\n")
            self.close_connection = True
        elif path == "/simple/greet/":
            self.reply(200, b'<a href="/files/greet-1-py3-none-any.whl">x</a>', "text/html")
        elif path == "/npm/greet":
            version = {"name": "greet", "version": "1.2.3", "dist": {"tarball": TARBALL}}
            listing = {"name": "greet", "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": version}}
            self.reply(200, json.dumps(listing).encode())
        elif path.endswith((".whl", ".tgz")):
            self.reply(200, (FOLDER / "files" / Path(path).name).read_bytes(), "application/octet-stream")
        else:
            self.reply(200 if path == "/echo" else 404, b"%d %b" % (len(body), login), Echo=login.decode())


class Server(ThreadingHTTPServer):
    request_queue_size = 500

    def finish_request(self, request, address):
        with tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, address)

    def handle_error(self, *_):
        pass


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(FOLDER / "cert.pem", FOLDER / "key.pem")
server = Server(("", 8443), Api)
print("ready", flush=True)
server.serve_forever()
