"""One HTTP POST. It follows no redirect and uses no proxy, so credentials go to the named host alone."""

import ssl
import time
from contextlib import closing
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from swinggate_host.forward.sink import TIMEOUT, Busy, Misconfigured, Outage, Refused
from swinggate_host.forward.target import CREDENTIALS, INFLUXDB_3, ForwardTarget

LONGEST_REPLY = 1 << 22
LONGEST_PAUSE = 3600  # seconds


@dataclass
class Reply:
    status: int
    text: str
    retry_after: str = ""

    def __str__(self) -> str:
        return f"HTTP {self.status} {self.text}".strip()

    def problem(self) -> Exception:
        """What the status alone says of a reply that is not a success."""
        if self.status == 413:
            return Refused(str(self))
        if self.status in (408, 425, 429) or self.status >= 500:
            if seconds := _pause(self.retry_after):
                return Busy(f"it asks for a pause of {seconds:.0f} s: {self}", seconds)
            return Outage(str(self))
        if self.status in (401, 403):
            return Misconfigured(f"access is denied. Check {CREDENTIALS}. It said: {self}")
        if 300 <= self.status < 400:
            return Misconfigured(f"it redirects (HTTP {self.status}), which is never followed. Give the final URL.")
        return Misconfigured(f"check the URL, and that any database in it exists. It said: {self}")


def _pause(retry_after: str) -> float:
    """The header has seconds or a date."""
    date = parsedate_tz(retry_after)
    seconds = float(retry_after) if retry_after.isdecimal() else mktime_tz(date) - time.time() if date else 0
    return min(max(seconds, 0), LONGEST_PAUSE)


def post(target: ForwardTarget, content_type: str, body: bytes) -> Reply:
    headers = {"Content-Type": content_type, "User-Agent": "swinggate"}
    if target.token or target.username:
        scheme = "Bearer" if target.path.endswith(INFLUXDB_3) else "Token"
        headers["Authorization"] = f"{scheme} {target.token}" if target.token else f"Basic {target.basic_credentials}"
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
            except (BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                pass  # a server may answer, and hang up, before it has read a large body
            response = connection.getresponse()
            text = response.read(LONGEST_REPLY).decode(errors="replace").strip()
            return Reply(response.status, text, response.getheader("Retry-After", "").strip())
        except HTTPException as error:
            hint = "" if target.tls else ". Check whether it wants https://"
            raise Outage(f"it gave no whole HTTP reply ({type(error).__name__}){hint}") from None
