"""Opens a UART."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware


def open_uart(hardware: Hardware, number: int, baud: int, tx: int, rx: int, **options: Any) -> Any:
    """`options` are further arguments of `machine.UART`. It needs both pins, or it would take the UART's usual ones."""
    machine = hardware.machine
    if hardware.rp2:
        # Its pins start pulled down, and a transceiver lets go of RX while it sends. An ESP32's driver does this.
        machine.Pin(rx, machine.Pin.IN, machine.Pin.PULL_DOWN if "invert" in options else machine.Pin.PULL_UP)
    return machine.UART(number, baudrate=baud, tx=machine.Pin(tx), rx=machine.Pin(rx), txbuf=256, timeout=0, **options)
