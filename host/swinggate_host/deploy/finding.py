"""Finds boards among the USB serial ports."""

import time
from pathlib import Path

from serial.tools.list_ports import comports
from serial.tools.list_ports_common import ListPortInfo

from swinggate_common.errors import UserError
from swinggate_common.terminal import printable
from swinggate_host.collector.ports import canonical, check_port, holder_of
from swinggate_host.deploy.identity import how_to_install
from swinggate_host.model.boards import Board
from swinggate_host.store import open_store
from swinggate_host.store.database import collector_lock

# Raspberry Pi, Espressif and MicroPython, then the bridges on ESP32 boards: Silicon Labs, WCH and FTDI.
BOARD_VENDORS = (0x2E8A, 0x303A, 0xF055, 0x10C4, 0x1A86, 0x0403)
VANISHING = 0.5  # seconds, from a reset until the system has dropped the port
RETURNING = 10.0


def only_port(board: Board | None, flag: str) -> str:
    attached = sorted(each for each in comports() if each.vid is not None)
    likely = [each for each in attached if each.vid in BOARD_VENDORS]
    if len(likely) == 1:
        return likely[0].device
    listing = "".join(f"\n  {printable(f'{each.device}  {each.description}')}" for each in attached)
    if likely:
        raise UserError(f"several boards are attached. Choose with `{flag} PORT`:{listing}")
    others = f"\nIf it is one of these, give it as `{flag} PORT`:{listing}" if attached else ""
    raise UserError(
        "no board is attached. Check that its cable carries data. A Pico has no port until it has MicroPython."
        f" {how_to_install(board)}{others}"
    )


def collector_for(ports: list[str], store: Path | None) -> Path | None:
    """The store of the running collector that has all these ports, if there is one. With no port, only `store` can."""
    holders = {holder_of(port) for port in ports} or {store}
    if store and holders == {None} and _is_collected(store):  # another user's claims cannot be seen
        with open_store(store) as opened:
            heard = {canonical(each.port) for each in opened.gateways() if each.port and not each.is_quiet}
        holders = {store} if heard >= set(map(canonical, ports)) else holders
    holder, *others = holders
    if others or not holder or not _is_collected(holder):
        return None
    return holder if not store else store if store.resolve() == holder.resolve() else None


def _is_collected(store: Path) -> bool:
    return collector_lock(store).is_taken()


def require_free(port: str) -> None:
    check_port(port)
    if store := holder_of(port):
        raise UserError(
            f"a collector has {port}, for {store}. Stop it, run this again with `--db {store}`, and then restart it."
            " The board keeps its data meanwhile. To deploy through it instead, give that `--db` and no port."
        )


def usb_device(port: str) -> ListPortInfo | None:
    return next((each for each in comports() if each.vid and canonical(each.device) == canonical(port)), None)


def port_after_reset(port: str, before: ListPortInfo | None) -> str:
    """A chip's own USB port vanishes at a reset, and may return under another name."""
    if not before or not before.serial_number:
        return port
    time.sleep(VANISHING)
    deadline = time.monotonic() + RETURNING
    while time.monotonic() < deadline:
        for each in comports():
            # Cheap bridges share one serial number, so the socket must agree too.
            if (each.serial_number, each.location) == (before.serial_number, before.location):
                return port if each.device == before.device else each.device
        time.sleep(0.1)
    return port
