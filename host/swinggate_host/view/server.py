"""Serves the live page. Each request reads the store afresh, at one moment, and none can change it."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import waitress
from flask import Flask, Response, request

from swinggate_common.errors import Failure, UserError
from swinggate_host.report.page import as_json, page_of
from swinggate_host.store import Store, open_store
from swinggate_host.store.database import beside
from swinggate_host.store.summary import Summary
from swinggate_host.view import answers
from swinggate_host.view.access import Access
from swinggate_host.view.summarising import summarising

LAST_TIME = 250_000_000_000 * 10**6  # before the year 9999
FIRST_TIME = -60_000_000_000 * 10**6
HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY", "Referrer-Policy": "no-referrer"}


def serve(path: Path, listener: socket.socket, access: Access) -> None:
    """Until it is interrupted."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a request that waits its turn is no news
    with TemporaryDirectory() as folder:
        is_ours = os.access(path.resolve().parent, os.W_OK)
        summary = Summary(beside(path, "summary") if is_ours else Path(folder, "summary"))
        with summarising(path, summary):
            make_server(make_app(path, summary, access), listener).run()


def make_server(app: Flask, listener: socket.socket) -> Any:
    return waitress.create_server(app, sockets=[listener], threads=8, max_request_body_size=1024, ident="")


def make_app(path: Path, summary: Summary, access: Access) -> Flask:
    app = Flask(__name__, static_folder=None)
    _guard(app, access)

    @contextmanager
    def reading() -> Iterator[Store]:
        with open_store(path) as store, store.at_one_moment():
            yield store

    @app.get("/")
    def page() -> bytes:
        return page_of(path.name, files(__package__).joinpath("live.js").read_text("utf-8"))

    @app.get("/state")
    def state() -> Response:
        with reading() as store:
            return _json(answers.state(store, summary))

    @app.get("/section")
    def section() -> Response:
        with reading() as store:
            return _json(answers.section(store, summary, request.args["gateway"], _signals(), *_range()))

    @app.get("/totals")
    def totals() -> Response:
        gateway, signal, method, zone = (request.args[name] for name in ("gateway", "signal", "method", "zone"))
        with reading() as store:
            return _json(answers.daily_totals(store, gateway, signal, method, zone, *_range()))

    @app.get("/download")
    def download() -> Response:
        with reading() as store, TemporaryDirectory() as folder:
            file = Path(folder, "in-view.csv")
            answers.write_download(file, store, request.args["gateway"], _signals(), *_range())
            return Response(file.read_bytes(), mimetype="text/csv")

    return app


def _guard(app: Flask, access: Access) -> None:
    @app.before_request
    def check() -> Response | None:
        if not access.knows(request.headers.get("Host", "")):
            return _refusal("The page is not served under this name. Use its address, or `view --host-name`.", 421)
        if request.path != "/" and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
            return _refusal("Only the page itself may ask for this.", 403)
        if not access.admits((request.authorization and request.authorization.password) or ""):
            refusal = _refusal("Give any user name, and the page's password.", 401)
            refusal.headers["WWW-Authenticate"] = 'Basic realm="Swinggate", charset="UTF-8"'
            return refusal
        return None

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    app.register_error_handler(UserError, lambda error: _refusal(str(error), 400))
    app.register_error_handler(Failure, lambda error: _refusal(str(error), 503))


def _refusal(message: str, status: int) -> Response:
    return Response(message.encode(errors="replace"), status, mimetype="text/plain")


def _json(content: object) -> Response:
    return Response(as_json(content), mimetype="application/json")


def _signals() -> list[str]:
    return request.args.getlist("signal")


def _range() -> tuple[int, int]:
    start, end = (request.args.get(name, type=int) for name in ("start", "end"))
    if start is None or end is None or not FIRST_TIME <= start < end <= LAST_TIME:
        raise UserError("give `start` and then `end`, in microseconds since 1970.")
    return start, end
