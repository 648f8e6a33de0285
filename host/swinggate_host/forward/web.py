"""One HTTP POST. It follows no redirect and uses no proxy, so credentials go to the named host alone."""

from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from swinggate_host.forward.sink import TIMEOUT, Misconfigured, Outage, Refused
from swinggate_host.forward.target import CREDENTIALS, ForwardTarget

LONGEST_REPLY = 1 << 22


@dataclass
class Reply:
    status: int
    text: str

    def __str__(self) -> str:
        return f"HTTP {self.status} {self.text}".strip()

    def problem(self) -> Exception:
        """What the status alone says of a reply that is not a success."""
        if self.status == 413:
            return Refused(str(self))
        if self.status in (408, 425, 429) or self.status >= 500:
            return Outage(str(self))
        if self.status in (401, 403):
            return Misconfigured(f"access is denied. Check {CREDENTIALS}. It said: {self}")
        if 300 <= self.status < 400:
            return Misconfigured(f"it redirects (HTTP {self.status}), which is never followed. Give the final URL.")
        return Misconfigured(f"check the URL, and that any database in it exists. It said: {self}")


def post(target: ForwardTarget, content_type: str, body: bytes) -> Reply:
    headers = {"Content-Type": content_type, "User-Agent": "swinggate"}
    if target.token or target.username:
        headers["Authorization"] = f"Token {target.token}" if target.token else f"Basic {target.basic_credentials}"
    connection = (
        HTTPSConnection(target.host, target.port, timeout=TIMEOUT, context=target.tls)
        if target.tls
        else HTTPConnection(target.host, target.port, timeout=TIMEOUT)
    )
    with closing(connection):
        try:
            connection.connect()
            try:
                connection.request("POST", f"{target.path or '/'}?{target.query}".removesuffix("?"), body, headers)
            except (BrokenPipeError, ConnectionResetError):
                pass  # a server may answer, and hang up, before it has read a large body
            response = connection.getresponse()
            return Reply(response.status, response.read(LONGEST_REPLY).decode(errors="replace").strip())
        except HTTPException as error:
            raise Outage(f"it gave no whole HTTP reply ({type(error).__name__})") from None
