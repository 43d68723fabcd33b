"""One request to the study's server: the proxy, the certificates, and a limit on its time and size."""

import asyncio
import json
import os
import ssl
from collections.abc import Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx
from socksio import ProtocolError as SocksError

from privsdk._core.errors import PrivsdkError
from privsdk._protocol.link import Link, is_loopback

LONGEST_RETRY_AFTER_SECONDS = 24 * 3600
MAX_ANSWER_BYTES = 1_000_000
# A request has this long from first byte to last, and the time that its body takes on a slow link.
_DEADLINE_SECONDS = 60
_SLOWEST_BYTES_PER_SECOND = 4000
_TRUST_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
# OpenSSL's codes for a certificate that is not yet valid, and for one that has expired.
_DATE_CODES = (9, 10)
# Those for an authority that is not among the trusted ones.
_UNKNOWN_CODES = (2, 18, 19, 20, 21)
# Those for a certificate that lacks what RFC 5280 asks for. Python refuses that from 3.13 on.
_MALFORMED_CODES = range(79, 94)


class Blocked(PrivsdkError):
    """Something between the device and the server is in the way. Nothing is lost, and it may pass."""


class NoAnswer(OSError):
    """The request failed in a way that is worth trying again at once."""


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: dict[str, str] = field(repr=False)
    """`Authorization` holds the participant's token."""
    body: bytes = field(repr=False)
    max_bytes: int
    """A longer answer is of no use, and may be cut."""


@dataclass(frozen=True)
class Response:
    status: int
    content: bytes
    headers: Mapping[str, str]

    @cached_property
    def fields(self) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            if isinstance(fields := json.loads(self.content), dict):
                return fields
        return {}

    @property
    def date(self) -> float | None:
        """The sender's time, in seconds since 1970."""
        return _http_date(httpx.Headers(self.headers).get("Date", ""))

    def says(self, status: int, error: str) -> bool:
        """Whether this is the server's own error, and not a proxy's with the same status."""
        return self.status == status and self.fields.get("error") == error

    @property
    def token_problem(self) -> str | None:
        if not self.says(401, "invalid_token"):
            return None
        # Do not advise asking for a link: a further one would replace the newer link that was already sent.
        if self.fields.get("replaced") is True:
            return "this link has been replaced; look for a newer link from the study"
        return "this link is revoked or unknown; ask the study for a new link"

    def retry_after(self, now: float) -> float | None:
        """Return the wait in seconds, up to a day, from a number or an HTTP date."""
        header = httpx.Headers(self.headers).get("Retry-After", "")
        if header.isdecimal():
            seconds = float(header)
        elif (until := _http_date(header)) is not None:
            seconds = until - (self.date or now)
        else:
            return None
        return min(max(seconds, 0), LONGEST_RETRY_AFTER_SECONDS)

    def describe(self) -> str:
        message = self.fields.get("message")
        return f"status {self.status}" + (f", {one_line(message)}" if message else "")


class Transport:
    """Sends a device's requests. An app overrides `send` to add headers, or to use another HTTP client."""

    _client: "_HttpClient | None" = None

    def send(self, request: Request) -> Response:
        """Return the answer, whatever its status. Raise `OSError` if there is none."""
        origin = "{0.scheme}://{0.netloc}".format(urlsplit(request.url))
        # The proxy and the certificates depend on the server.
        if not self._client or self._client.server != origin:
            Transport.close(self)
            self._client = _HttpClient(origin)
        return self._client.send(request)

    def close(self) -> None:
        """End the connection. The next request opens another."""
        client, self._client = self._client, None
        if client:
            client.close()


def ask(
    transport: Transport,
    link: Link,
    route: str,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    max_bytes: int = MAX_ANSWER_BYTES,
) -> Response:
    """Post `body` to one of the protocol's routes, or get the route if there is no body."""
    headers = {
        "Authorization": f"Bearer {link.token}",
        "Content-Type": "application/json",
        # A cache on the way may ignore the token, and give one participant another's answer.
        "Cache-Control": "no-cache, no-store",
        "Accept-Encoding": "identity",
        "User-Agent": "privsdk",
        **(headers or {}),
    }
    method = "GET" if body is None else "POST"
    try:
        return transport.send(Request(method, f"{link.server}/v1/{route}", headers, body or b"", max_bytes))
    except OSError as error:
        raise NoAnswer(one_line(error) or type(error).__name__) from error


class _HttpClient:
    """It is asynchronous inside, because only a task can be stopped wherever in a request it waits."""

    def __init__(self, server: str) -> None:
        self.server = server
        proxy, trust = _proxy(server), _trust(server)
        self._client = httpx.AsyncClient(timeout=None, proxy=proxy, verify=trust, trust_env=False)
        self._route = f" through the proxy {proxy.url.host}" if proxy else ""
        self._runner = asyncio.Runner()

    def close(self) -> None:
        with self._runner:
            self._runner.run(self._client.aclose())

    def send(self, request: Request) -> Response:
        seconds = _DEADLINE_SECONDS + len(request.body) / _SLOWEST_BYTES_PER_SECOND
        try:
            built = self._client.build_request(
                request.method, request.url, content=request.body, headers=request.headers
            )
            return self._runner.run(self._send(built, seconds, request.max_bytes))
        except TimeoutError as error:
            raise NoAnswer(f"not finished in {seconds:.0f} s{self._route}") from error
        except (httpx.RequestError, SocksError, OSError) as error:
            if untrusted := _certificate_error(error):
                raise Blocked(f"{self.server}: {_explain(untrusted)}") from error
            raise NoAnswer(f"{one_line(error) or type(error).__name__}{self._route}") from error
        except (httpx.InvalidURL, UnicodeError) as error:
            raise PrivsdkError(f"{self.server}: is not a web address; ask for a new link") from error

    async def _send(self, request: httpx.Request, seconds: float, max_bytes: int) -> Response:
        content, began = bytearray(), asyncio.get_running_loop().time()
        async with (
            asyncio.timeout(seconds) as deadline,
            aclosing(await self._client.send(request, stream=True)) as response,
        ):
            async for part in response.aiter_raw():
                content += part
                if len(content) > max_bytes:
                    break
                if request.method == "GET":
                    deadline.reschedule(began + seconds + len(content) / _SLOWEST_BYTES_PER_SECOND)
        return Response(response.status_code, bytes(content), response.headers)


def one_line(message: object) -> str:
    return " ".join(str(message)[:200].encode(errors="replace").decode().split())


def _proxy(server: str) -> httpx.Proxy | None:
    """Only the one proxy that this server needs is read, so a fault in another setting stops nothing."""
    parts, proxies = urlsplit(server), getproxies()
    kind = "https" if "https" in proxies else "all"
    # Plain HTTP, which only loopback may use, would show a proxy the token.
    if is_loopback(parts.hostname or "") or kind not in proxies or proxy_bypass(parts.netloc):
        return None
    address = proxies[kind].strip()
    address = address if "://" in address else f"http://{address}"
    with suppress(ValueError, httpx.InvalidURL):
        if (proxy := urlsplit(address)).hostname and proxy.port != 0:
            return httpx.Proxy(address)
    # The address may hold a password.
    raise Blocked(f"{kind.upper()}_PROXY is not an http, https or socks5 address; correct it or unset it")


def _trust(server: str) -> ssl.SSLContext:
    if not server.lower().startswith("https:"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context = httpx.create_ssl_context()
        # httpx takes only the file when both are set.
        if folder := os.environ.get("SSL_CERT_DIR"):
            context.load_verify_locations(capath=folder)
        return context
    except OSError as error:
        names = " or ".join(name for name in (*_TRUST_VARIABLES, "SSLKEYLOGFILE") if os.environ.get(name))
        raise Blocked(
            f"{names or 'the list of certificates'} cannot be used ({error.strerror}); correct it or unset it"
        ) from error


def _certificate_error(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    if error is None or isinstance(error, ssl.SSLCertVerificationError):
        return error
    return _certificate_error(error.__cause__ or error.__context__)


def _explain(error: ssl.SSLCertVerificationError) -> str:
    if error.verify_code in _DATE_CODES:
        way_out = "check this device's clock, or tell the study"
    elif error.verify_code in _MALFORMED_CODES:
        way_out = "it or its authority's certificate is malformed; ask whoever made that to issue it again"
    elif error.verify_code not in _UNKNOWN_CODES:
        way_out = "try another network, or tell the study"
    elif names := " and ".join(filter(os.environ.get, _TRUST_VARIABLES)):
        way_out = f"check {names}, or tell the study"
    else:
        way_out = "if your network has its own certificate authority, set SSL_CERT_FILE; else tell the study"
    return f"its certificate is not trusted ({error.verify_message}); {way_out}"


def _http_date(header: str) -> float | None:
    try:
        date = parsedate_to_datetime(header)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
