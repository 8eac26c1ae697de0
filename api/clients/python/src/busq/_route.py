"""The way to one node: its address, TLS, and any proxy that the environment names."""

import asyncio
import base64
import contextlib
import ipaddress
import os
import re
import ssl
import urllib.request
from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

import certifi

from ._connection import Connection, Exchange
from ._errors import Error

_DEFAULT_PORTS = {"http": 80, "https": 443}
# A proxy named in the environment is never the way to this machine.
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_HOST = re.compile(r"[\w.:%-]+", re.ASCII)


@dataclass(frozen=True)
class Address:
    """The parts of an http or https URL."""

    scheme: str
    host: str
    port: int
    path: str
    credentials: str | None
    """The URL's "user:password", if it has one."""

    @property
    def authority(self) -> str:
        """The host and the port, as a proxy is asked for them."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(url: str) -> Address | None:
    """Gives None for anything but an http or https URL with no query."""
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        port = parts.port
        path = quote(parts.path, safe="/%")
    except ValueError:
        return None
    if parts.scheme not in _DEFAULT_PORTS or not _HOST.fullmatch(host) or parts.query or parts.fragment:
        return None
    credentials = None if parts.username is None else unquote(f"{parts.username}:{parts.password or ''}")
    return Address(parts.scheme, host, port or _DEFAULT_PORTS[parts.scheme], path, credentials)


def default_tls() -> ssl.SSLContext:
    """Trusts the authorities in SSL_CERT_FILE or SSL_CERT_DIR, or else those of the certifi package."""
    file = os.environ.get("SSL_CERT_FILE")
    folder = os.environ.get("SSL_CERT_DIR")
    try:
        if folder and not file:
            return ssl.create_default_context(capath=folder)
        return ssl.create_default_context(cafile=file or certifi.where())
    except OSError as failure:
        source = "SSL_CERT_FILE" if file else "SSL_CERT_DIR" if folder else "the certifi package"
        raise Error(f"cannot load the authorities in {source}: {failure}", code="invalid_request") from failure


class Route:
    def __init__(self, node: Address, tls: ssl.SSLContext | None) -> None:
        self._node = node
        self._tls = tls
        self._proxy = _proxy_for(node)
        self._proxy_tls = default_tls() if self._proxy and self._proxy.scheme == "https" else None
        self._proxy_headers = b""
        if self._proxy and self._proxy.credentials is not None:
            secret = base64.b64encode(self._proxy.credentials.encode(errors="replace"))
            self._proxy_headers = b"Proxy-Authorization: Basic %s\r\n" % secret

        host = node.authority.removesuffix(f":{_DEFAULT_PORTS[node.scheme]}")
        self._prefix = node.path
        self._headers = f"Host: {host}\r\n".encode()
        if self._proxy and node.scheme == "http":
            self._prefix = f"http://{host}{node.path}"
            self._headers += self._proxy_headers

    def head(self, method: str, target: str, headers: bytes = b"") -> bytes:
        """Writes a request up to its body. `headers` are whole lines."""
        return b"%s%s%s\r\n" % (f"{method} {self._prefix}{target} HTTP/1.1\r\n".encode(), self._headers, headers)

    async def connect(self) -> Connection:
        """Raises OSError."""
        loop = asyncio.get_running_loop()
        tls = self._tls if self._node.scheme == "https" else None
        if self._proxy is None:
            _, connection = await loop.create_connection(Connection, self._node.host, self._node.port, ssl=tls)
            return connection
        _, proxy = await loop.create_connection(Connection, self._proxy.host, self._proxy.port, ssl=self._proxy_tls)
        if tls is None:
            return proxy
        try:
            return await self._tunnel(proxy, tls)
        except BaseException:
            proxy.close()
            raise

    async def _tunnel(self, proxy: Connection, tls: ssl.SSLContext) -> Connection:
        authority = self._node.authority.encode()
        head = b"CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n" % (authority, authority, self._proxy_headers)
        exchange = Exchange("CONNECT", head, b"")
        proxy.begin(exchange)
        await exchange.read()
        if not exchange.succeeded:
            raise ConnectionError(f"the proxy refused a tunnel with status {exchange.status}")
        connection = Connection()
        loop = asyncio.get_running_loop()
        try:
            transport = await loop.start_tls(proxy.transport, connection, tls, server_hostname=self._node.host)
        except TypeError as failure:
            raise ConnectionError("https through an https proxy needs Python 3.11") from failure
        if transport is None:
            raise ConnectionError("the proxy closed the tunnel")
        connection.connection_made(transport)
        return connection


def _proxy_for(node: Address) -> Address | None:
    if node.host in _THIS_MACHINE:
        return None
    proxies = urllib.request.getproxies()
    scheme = node.scheme if proxies.get(node.scheme) else "all"
    url = proxies.get(scheme)
    if not url or any(_exempts(entry, node) for entry in proxies.get("no", "").replace(",", " ").split()):
        return None
    proxy = parse_address(url if "://" in url else f"http://{url}")
    if proxy is None:
        # The URL is not shown, since it may hold a password.
        raise Error(
            f"{scheme.upper()}_PROXY is not an http or https URL; correct it, or add {node.host} to NO_PROXY",
            code="invalid_request",
        )
    return proxy


def _exempts(entry: str, node: Address) -> bool:
    """Whether an entry of NO_PROXY covers the node. An entry that cannot be read covers nothing."""
    if entry == "*":
        return True
    entry = entry.lower().removeprefix(f"{node.scheme}://").removeprefix("all://")
    if entry.startswith("[") or entry.count(":") == 1:
        entry = entry.removesuffix(f":{node.port}")
    host = entry.removeprefix("[").removesuffix("]")
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(node.host) in ipaddress.ip_network(host, strict=False)
    domain = host.lstrip("*.")
    return node.host == domain or node.host.endswith(f".{domain}")
