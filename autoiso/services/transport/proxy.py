"""The proxy: the one way out of a sandbox with a list of hosts."""

import socket
from functools import partial

from autoiso.services.transport import exchange, relay
from autoiso.services.transport.dialer import Dialer
from autoiso.services.transport.exchange import Exchange


def serve(dialer: Dialer, client: socket.socket) -> None:
    exchange.handle(Exchange(client), partial(respond, dialer))


def respond(dialer: Dialer, request: Exchange) -> None:
    if request.method == "CONNECT":
        _open_tunnel(dialer, request)
    else:
        _forward(dialer, request)


def hand_over(request: Exchange, handler: relay.Handler) -> None:
    request.answered = True
    request.client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
    handler(request.client)


def _open_tunnel(dialer: Dialer, request: Exchange) -> None:
    target = exchange.authority(request.target, None)
    if to_broker := dialer.brokered.get(target):
        hand_over(request, to_broker)
        return
    with exchange.tunnel(dialer, *target) as server:
        request.answered = True
        request.client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        server.sendall(request.parser.trailing_data[0])
        relay.join(request.client, server)


def _forward(dialer: Dialer, request: Exchange) -> None:
    name, port, path = request.absolute_url()
    # The Host header is ours too, or it could name another site at the same address.
    host = name if port == 80 else f"{name}:{port}"
    server, proxy = dialer.connect(name, port, "http")
    with server:
        headers = {b"host": host.encode(), b"proxy-authorization": proxy and exchange.proxy_login(proxy)}
        request.pass_back(request.send_to(server, f"http://{host}{path}" if proxy else path, headers))


def serve_directly(dialer: Dialer, name: str, port: int, client: socket.socket) -> None:
    """For a program that ignores the proxy variables, and dialled the name's stand-in address."""
    if to_broker := dialer.brokered.get((name, port)):
        return to_broker(client)
    try:
        with exchange.tunnel(dialer, name, port) as server:
            relay.join(client, server)
    except OSError:
        relay.reset(client)
