"""A target's URL, credentials and trust. No message here repeats the URL, which might hold a password."""

import ipaddress
import ssl
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from swinggate_common.errors import UserError
from swinggate_host.forward import tls

USERNAME, PASSWORD, TOKEN = "SWINGGATE_USERNAME", "SWINGGATE_PASSWORD", "SWINGGATE_TOKEN"
CREDENTIALS = f"{USERNAME} and {PASSWORD}, or {TOKEN}"
PORTS = {"mqtt": 1883, "mqtts": 8883, "http": 80, "https": 443, "fledge+http": 6683, "fledge+https": 6684}
URLS = (
    "mqtt://HOST/PREFIX, http://HOST:8086/write?db=NAME, http://HOST:8086/api/v2/write?org=NAME&bucket=NAME,"
    " http://HOST:8181/api/v3/write_lp?db=NAME or http://HOST:6683/sensor-reading; mqtts and https use TLS"
)
FORMS = f"Give {URLS}."
INFLUXDB_2, INFLUXDB_3 = "/api/v2/write", "/api/v3/write_lp"
OURS_TO_CHOOSE = ("precision", "accept_partial", "no_sync")  # in a pasted URL, they are ignored


@dataclass
class ForwardTarget:
    kind: str  # "mqtt", "influxdb" or "fledge"
    url: str  # in one spelling, as it names the cursor
    host: str
    port: int
    path: str
    query: str
    tls: ssl.SSLContext | None
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    token: str = field(default="", repr=False)
    client_id: str | None = None  # for MQTT. The default is made from the store's id.
    store_id: str = ""

    @property
    def basic_credentials(self) -> str:
        return b64encode(f"{self.username}:{self.password}".encode()).decode() if self.username else ""

    def redacted(self, text: str) -> str:
        """A server's reply may repeat what it was sent."""
        for secret in filter(None, (self.basic_credentials, self.token, self.password)):
            text = text.replace(secret, "***")
        return text


def parse_target(
    url: str,
    environment: Mapping[str, str],
    ca_file: Path | None = None,
    allow_cleartext: bool = False,
    cert_file: Path | None = None,
    key_file: Path | None = None,
    client_id: str | None = None,
) -> ForwardTarget:
    if "@" in url:
        raise UserError(f"the URL must not hold credentials. Set {CREDENTIALS}. Write any other @ as %40.")
    try:
        parts = urlsplit(url.strip())
        port = parts.port or PORTS[parts.scheme]
        host = (parts.hostname or "").encode("idna").decode()
    except (ValueError, KeyError):
        host = ""
    if not host or not host.isprintable() or " " in host or "#" in url:
        raise UserError(f"cannot read the URL. {FORMS}")
    path = quote(parts.path.rstrip("/"), safe="/%+$:")
    query = {key: value for key, value in parse_qsl(parts.query) if key not in OURS_TO_CHOOSE}
    kind = _kind(parts.scheme, path, query)
    ordered = urlencode(sorted(query.items()))
    address = f"[{host}]" if ":" in host else host
    name = f"{parts.scheme}://{address}:{port}{path}?{ordered}".removesuffix("?")
    secure = parts.scheme.endswith("s")
    for flag, file in {"--ca": ca_file, "--cert": cert_file, "--key": key_file}.items():
        if file and not secure:
            raise UserError(f"{flag} is for TLS, which this URL does not use. Start it with mqtts:// or https://.")
    if client_id is not None and not (client_id.isprintable() and 0 < len(client_id) <= 1000):
        raise UserError("--client-id must be from 1 to 1,000 printable characters.")
    credentials = _credentials(environment, kind)
    if any(credentials) and not (secure or allow_cleartext or _is_this_computer(host)):
        raise UserError(
            f"the credentials would reach {host} unencrypted. Use mqtts:// or https://,"
            " or --allow-cleartext on a network that you trust."
        )
    context = tls.context(ca_file, cert_file, key_file) if secure else None
    return ForwardTarget(kind, name, host, port, path, ordered, context, *credentials, client_id)


def _kind(scheme: str, path: str, query: dict[str, str]) -> str:
    needed: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    if scheme.startswith("mqtt"):
        kind = "mqtt"
    elif scheme.startswith("fledge") or path.endswith("/sensor-reading"):
        kind = "fledge"
    elif path.endswith(INFLUXDB_3):
        kind, needed = "influxdb", ("db",)
    elif path.endswith(INFLUXDB_2):
        kind, needed, optional = "influxdb", ("bucket",), ("org", "orgID")
    elif path.endswith("/write"):
        kind, needed, optional = "influxdb", ("db",), ("rp", "consistency")
    else:
        raise UserError(f"cannot tell what kind of server the URL's path is for. {FORMS}")
    if query.keys() - {*needed, *optional}:
        allowed = ", ".join((*needed, *optional)) or "nothing"
        raise UserError(f"after its `?` this URL takes {allowed}, and no more. For credentials set {CREDENTIALS}.")
    for key in set(needed) - query.keys():
        raise UserError(f"the URL names no database. End it with ?{key}=NAME.")
    return kind


def _credentials(environment: Mapping[str, str], kind: str) -> tuple[str, str, str]:
    # A value read from a file often brings its line ending along.
    username, password, token = (environment.get(name, "").strip("\r\n") for name in (USERNAME, PASSWORD, TOKEN))
    if not (username + password).isprintable() or not (token.isascii() and token.isprintable()):
        raise UserError(f"a credential has a character that cannot be sent. Check {CREDENTIALS}.")
    if password and not username:
        raise UserError(f"{PASSWORD} is set without {USERNAME}. Set both.")
    if token and (username or kind != "influxdb"):
        raise UserError(f"{TOKEN} is for InfluxDB, in place of {USERNAME}. Unset one of them.")
    return username, password, token


def _is_this_computer(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
