"""Opens a UART."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swinggate.gateway import Hardware


def open_uart(hardware: Hardware, number: int, baud: int, tx: int | None, rx: int | None, **options: Any) -> Any:
    """`options` are further arguments of `machine.UART`."""
    machine = hardware.machine
    for name, pin in (("tx", tx), ("rx", rx)):
        if pin is not None:
            options[name] = machine.Pin(pin)
    if hardware.rp2 and rx is not None:
        # Its pins start pulled down, and a transceiver lets go of RX while it sends. An ESP32's driver does this.
        machine.Pin(rx, machine.Pin.IN, machine.Pin.PULL_UP)
    return machine.UART(number, baudrate=baud, txbuf=256, timeout=0, **options)
