"""The web server: the routes and the page behind the guard, on loopback."""

import errno
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from ..errors import UserError
from .api import export, learning, search, videos
from .api.common import as_json
from .guard import Guard
from .label_file import LabelFileError
from .shelf import NotServed
from .studio import Studio

HOST = "127.0.0.1"
USUAL_PORT = 8470
# The page tries a change again after 409 and 503, which may pass.
STATUSES = {UserError: 400, NotServed: 404, LabelFileError: 409, OSError: 503}


def make_app(studio: Studio, *, any_user: bool = False) -> Guard:
    app = FastAPI(openapi_url=None)  # its documentation pages load scripts from the internet
    app.state.studio = studio
    for routes in (videos, search, learning, export):
        app.include_router(routes.router, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    for kind, status in STATUSES.items():
        app.add_exception_handler(kind, partial(_explain, status))
    app.add_exception_handler(RequestValidationError, partial(_explain, 422))
    return Guard(app, any_user)


def _explain(status: int, _request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return as_json({"detail": f"`{first['loc'][-1]}`: {first['msg']}."}, status)
    return as_json({"detail": str(error)}, status)


def listen(port: int | None) -> socket.socket:
    """Bind to `port`. Without one, take the usual port or, if that is taken, any."""
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        if port is None:
            return listen(0)
        raise UserError(f"Port {port} is in use. Give another --port, or leave it out.") from error


def run(studio: Studio, listener: socket.socket, ready: Callable[[str], None], *, any_user: bool) -> None:
    """Serve until interrupted."""
    app = make_app(studio, any_user=any_user)
    config = uvicorn.Config(
        app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=1
    )
    studio.start()
    ready(f"http://{HOST}:{listener.getsockname()[1]}/")
    try:
        uvicorn.Server(config).run([listener])
    finally:
        studio.close()
