"""The proxy that the host's own programs use."""

from collections.abc import Mapping
from urllib.parse import SplitResult, urlsplit
lazy from urllib import request


def for_scheme(env: Mapping[str, str], scheme: str) -> SplitResult | None:
    for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY"):
        if value := env.get(name):
            try:
                proxy = urlsplit(value if "://" in value else f"http://{value}")
                return proxy if proxy.hostname and proxy.port != 0 else None
            except ValueError:
                return None
    return None


def port_of(proxy: SplitResult) -> int:
    return proxy.port or {"https": 443, "http": 80}.get(proxy.scheme, 1080)


def for_host(env: Mapping[str, str], scheme: str, name: str, port: int) -> SplitResult | None:
    proxy = for_scheme(env, scheme)
    if proxy is None or name == "localhost":
        return None
    direct = {"no": env.get("no_proxy") or env.get("NO_PROXY", "")}
    return None if request.proxy_bypass_environment(f"{name}:{port}", direct) else proxy  # type: ignore[attr-defined]
