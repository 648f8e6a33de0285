"""Who may see the page. It loads no web library, so that a collector can check this before it starts the server."""

import hmac
import os
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Self
from urllib.parse import urlsplit

from swinggate_common.errors import UserError

PASSWORD = "SWINGGATE_VIEW_PASSWORD"
SHORTEST_PASSWORD = 12


@dataclass(frozen=True)
class Access:
    names: frozenset[str] = frozenset({"localhost"})
    password: str = field(default="", repr=False)

    @classmethod
    def of(cls, host: str, names: list[str]) -> Self:
        """For a server that listens on `host`, and is also known by these names, as it is behind a proxy."""
        password, own = os.environ.get(PASSWORD, ""), socket.gethostname()
        is_shared = bool(names) or not _is_loopback(host)
        if (password or is_shared) and len(password) < SHORTEST_PASSWORD:
            why = "other computers could open this page. " * is_shared
            raise UserError(f"{why}Set {PASSWORD} to a password of {SHORTEST_PASSWORD} characters or more.")
        known = ["localhost", *([host, own, f"{own}.local", *names] if is_shared else [])]
        return cls(frozenset(name.lower() for name in known), password)

    def knows(self, host_header: str) -> bool:
        """Another site can point its own name at this computer, to read the page. It cannot do that with an address."""
        with suppress(ValueError):
            name = urlsplit(f"//{host_header}").hostname or ""
            return name in self.names or bool(self.password and ip_address(name)) or _is_loopback(name)
        return False

    def admits(self, password: str) -> bool:
        given, right = (each.encode(errors="surrogateescape") for each in (password, self.password))
        return not right or hmac.compare_digest(given, right)


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ip_address(host).is_loopback
    return False


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A socket for the server, and the page's address."""
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        reason = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise UserError(f"cannot serve the page on {host}:{port}: {reason}. Choose another [HOST:]PORT.") from None
    return listener, f"http://{socket.gethostname() if host == '0.0.0.0' else host}:{listener.getsockname()[1]}/"
