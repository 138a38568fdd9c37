"""Host, origin and size checks, security headers and logging for every request."""

import logging
import time
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from birdbin.app.dependencies import API_PREFIX
from birdbin.app.metrics import Metrics
from birdbin.app.problems import build_error_response
from birdbin.jobs.settings import LOOPBACK_HOSTS, MEGABYTE, Settings

_MAX_IN_MEMORY_BODY_MB = 5
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

logger = logging.getLogger(__name__)


class RequestMiddleware:
    """The ASGI middleware that wraps every route."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics) -> None:
        self.app, self.settings, self.metrics = app, settings, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Check and serve one request, and convert any exception to an error response."""
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, start_time, status = Request(scope), time.monotonic(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, headers = message["status"], MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            _check_host(request.headers, self.settings)
            _check_origin(request)
            await self.app(scope, self._limit_body_size(receive, request.headers), send_with_headers)
        except Exception as error:
            response = build_error_response(request, error)
            if not status:
                await response(scope, receive, send_with_headers)
        return self._record_request(request, status, time.monotonic() - start_time)

    def _limit_body_size(self, receive: Receive, headers: Headers) -> Receive:
        """Wrap `receive` in a size limit. Uploads spool to disk, so they may exceed other bodies."""
        is_upload = headers.get("content-type", "").lower().startswith("multipart/form-data")
        limit_mb = self.settings.max_upload_mb if is_upload else _MAX_IN_MEMORY_BODY_MB
        received_bytes = 0

        def check_size(byte_count: int) -> None:
            if byte_count > limit_mb * MEGABYTE:
                advice = " Compress the file with gzip, or use the command line." if is_upload else ""
                raise HTTPException(
                    413, f"The request exceeds this server's limit of {limit_mb:g} MB.{advice}"
                )

        async def read_within_limit() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            check_size(received_bytes)
            return message

        check_size(int(headers.get("content-length", 0)))
        return read_within_limit

    def _record_request(self, request: Request, status: int, seconds: float) -> None:
        """Record the route's pattern and not the URL, which can contain a variant's name."""
        route = getattr(request.scope.get("route"), "path", "other")
        if request.scope["path"].startswith(API_PREFIX):
            route = API_PREFIX + route.removeprefix(API_PREFIX)
        self.metrics.record_request(request.method, route, status, seconds)
        if request.method != "GET" or status >= 400:
            logger.info("%s %s %d %.0f ms", request.method, route, status, 1000 * seconds)


def _check_host(headers: Headers, settings: Settings) -> None:
    """Reject unknown host names. On a server without keys, one indicates DNS rebinding by a web page."""
    is_proxied = any(name in headers for name in ("forwarded", "x-forwarded-for", "x-real-ip"))
    if settings.require_key is None and not settings.needs_key and is_proxied:
        message = "This server requires no key, so it rejects proxied requests. Set BIRDBIN_REQUIRE_KEY=true."
        raise HTTPException(403, message)
    if settings.allowed_hosts or not settings.needs_key:
        allowed_hosts = (*LOOPBACK_HOSTS, settings.host, *map(str.lower, settings.allowed_hosts))
        if _parse_host_name(headers.get("host", "")) not in allowed_hosts:
            raise HTTPException(403, "The Host header is not an allowed name. See BIRDBIN_ALLOWED_HOSTS.")


def _check_origin(request: Request) -> None:
    """Reject cross-origin requests other than navigation, by the browser's Origin and Sec-Fetch headers."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    is_navigation = request.method == "GET" and request.headers.get("sec-fetch-dest") == "document"
    if site == "same-origin" or is_navigation:
        return
    is_cross_origin = origin is not None and origin.partition("://")[2] != request.headers.get("host")
    if is_cross_origin or site in ("cross-site", "same-site"):
        raise HTTPException(403, "Cross-origin requests are not allowed.")


def _parse_host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
