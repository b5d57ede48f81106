"""Keeps out other users of the machine, and other sites' pages. Both can send requests to loopback."""

import re

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .peers import is_own

# Any port, so that an SSH tunnel works. Another name could be a stranger's, pointed at 127.0.0.1.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; media-src 'self' blob:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


async def _refusal(scope: Scope, any_user: bool) -> str | None:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if not OWN_HOST.fullmatch(host):
        return "The app answers only as 127.0.0.1 or localhost."
    foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    linked = scope["path"] == "/" and headers.get("sec-fetch-mode") == "navigate"
    if headers.get("origin", f"http://{host}") != f"http://{host}" or (foreign and not linked):
        return "The app answers only its own page."
    if not any_user and not (
        scope["client"] and await run_in_threadpool(is_own, scope["client"], scope["server"])
    ):
        return "The app answers only the user who started it, unless it is started with --any-user."
    return None


class Guard:
    def __init__(self, app: ASGIApp, any_user: bool) -> None:
        self._app, self._any_user = app, any_user

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else await _refusal(scope, self._any_user)
        app = JSONResponse({"detail": refusal}, 403) if refusal else self._app
        await app(scope, receive, send_with_headers)
