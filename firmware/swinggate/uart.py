"""Opens a UART."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swinggate.gateway import Hardware


def open_uart(hardware: Hardware, number: int, baud: int, tx: int | None, rx: int | None) -> Any:
    machine = hardware.machine
    pins = {name: machine.Pin(pin) for name, pin in (("tx", tx), ("rx", rx)) if pin is not None}
    return machine.UART(number, baudrate=baud, txbuf=256, timeout=0, **pins)
