"""Reads and adds to `secrets.toml`. No message here shows a value, or a line that might hold one."""

from __future__ import annotations

import os
import re
import time
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from swinggate.wifi.port import SECRETS
from swinggate_common.errors import UserError
from swinggate_common.terminal import warn
from swinggate_common.toml_text import toml_key
from swinggate_sim.text import read_text

if TYPE_CHECKING:
    from swinggate_host.plan.planner import Plan

FILE_NAME = "secrets.toml"
LARGEST_FILE = 1 << 20
NEW_KEY_BYTES = 32
LONGEST_SSID = 32
LOCK_WAIT = 5  # seconds
STARTER = '# Keep this file private.\n[wifi]\nssid = ""\npassword = ""\n\n[keys]\n'
_KEY = re.compile(r"([0-9a-fA-F]{2}){16,64}")
_PASSWORD = re.compile(rb"|.{8,63}|[0-9a-fA-F]{64}", re.DOTALL)
_KEYS_HEADING = re.compile(r"^[ \t]*\[[ \t]*keys[ \t]*\].*\n", re.MULTILINE)


@dataclass(frozen=True, repr=False)
class Secrets:
    ssid: bytes
    password: bytes
    keys: dict[str, bytes]  # by gateway


def load_secrets(path: Path) -> Secrets:
    """A file that is not there has none."""
    with _explained(path):
        return _parse(_read(path) if path.exists() else "")


def board_secrets(plan: Plan, is_simulated: bool = False) -> dict[str, bytes]:
    """The files that a release needs beside its code: none, unless it uses the radio. The gateway gets a key."""
    if not plan.builder.pins.is_radio_used:
        return {}
    path, name = plan.builder.folder / FILE_NAME, plan.header.name
    secrets = with_key(path, name)
    warn_if_exposed(path, warn)
    if not secrets.ssid and not is_simulated:
        raise UserError(f"{path}: wifi.ssid: it is empty. Give your network's `ssid` and `password` under [wifi].")
    return {f"{SECRETS}.py": secrets_module(secrets.ssid, secrets.password, secrets.keys[name])}


def secrets_module(ssid: bytes, password: bytes, key: bytes) -> bytes:
    return f"SSID = {ssid!r}\nPASSWORD = {password!r}\nKEY = {key!r}\n".encode()


def with_key(path: Path, gateway: str) -> Secrets:
    """Makes the file, or the key, if it is not there."""
    if gateway not in load_secrets(path).keys:
        with _explained(path), _locked(path):
            if not path.exists():
                _create(path)
            text = _read(path)
            if gateway not in _parse(text).keys:
                with path.open("r+b") as file:  # in place, so that its owner and its mode stay
                    file.write(_adding_key(text, gateway).encode())
                    file.truncate()
                    os.fsync(file.fileno())
    return load_secrets(path)


def warn_if_exposed(path: Path, warn: Callable[[str], None]) -> None:
    if os.name == "posix" and path.exists() and path.stat().st_mode & 0o006:
        warn(f"any user of this computer can open {path}. Run: chmod 600 {path}")


def _create(path: Path) -> None:
    path.touch(0o600)
    path.write_text(STARTER, encoding="utf-8")
    with path.with_name(".gitignore").open("a+b") as ignored:
        ignored.seek(0)
        lines = ignored.read()
        if path.name.encode() not in lines.splitlines():
            ignored.write(b"\n" * (lines[-1:] not in b"\n") + path.name.encode() + b"\n")


def _adding_key(text: str, gateway: str) -> str:
    name = toml_key(gateway)
    text = text.removesuffix("\n") + "\n"
    if not _KEYS_HEADING.search(text):
        text += "\n[keys]\n"
    text = _KEYS_HEADING.sub(lambda found: f'{found[0]}{name} = "{os.urandom(NEW_KEY_BYTES).hex()}"\n', text, 1)
    try:
        _parse(text).keys[gateway]
    except (UserError, KeyError):
        raise UserError(f"cannot add a key for {gateway!r}. Put the keys under a line of their own: [keys]") from None
    return text


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    lock, deadline = path.with_name(f".{path.name}.lock"), time.monotonic() + LOCK_WAIT
    while True:
        try:
            lock.touch(exist_ok=False)
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise UserError(f"another command is changing it. If none is, remove {lock}.") from None
            time.sleep(0.05)
    try:
        yield
    finally:
        lock.unlink()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"cannot use {path}: {error.strerror}.") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _read(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > LARGEST_FILE:
        raise UserError("it is not a file of 1 MB or less. Is this the right one?")
    return read_text(path)


def _parse(text: str) -> Secrets:
    try:
        content = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = "".join(re.findall(r" \(at line \d+, column \d+\)$", str(error)))
        raise UserError(
            f"this is not valid TOML{place}. Retype that line; text with a \\ needs 'single quotes'."
        ) from None
    wifi, keys = content.pop("wifi", {}), content.pop("keys", {})
    if content or not isinstance(wifi, dict) or not isinstance(keys, dict) or wifi.keys() - {"ssid", "password"}:
        raise UserError("it can have only `ssid` and `password` under [wifi], and a key for each gateway under [keys].")
    ssid, password = _text(wifi, "ssid"), _text(wifi, "password")
    if len(ssid) > LONGEST_SSID:
        raise UserError(f"wifi.ssid: a network's name has {LONGEST_SSID} bytes at most. Check it.")
    if not _PASSWORD.fullmatch(password):
        raise UserError('wifi.password: it has 8 to 63 characters, or is "" for an open network. Check it.')
    return Secrets(ssid, password, _keys(keys))


def _text(wifi: dict[str, Any], key: str) -> bytes:
    if not isinstance(text := wifi.get(key, ""), str):
        raise UserError(f"wifi.{key}: put it in quotes.")
    return text.encode()


def _keys(table: dict[str, Any]) -> dict[str, bytes]:
    names: dict[bytes, str] = {}
    for name, digits in table.items():
        if not isinstance(digits, str) or not _KEY.fullmatch(digits):
            raise UserError(f"keys: {name!r} needs an even number of hex digits, from 32 to 128, in quotes.")
        if (other := names.setdefault(bytes.fromhex(digits), name)) != name:
            raise UserError(f"keys: {name!r} and {other!r} have one key, so each could pass for the other. Remove one.")
    return {name: key for key, name in names.items()}
