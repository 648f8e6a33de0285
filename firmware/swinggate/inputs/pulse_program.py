"""The PIO program of a pulse counter. Its names are those of `rp2.asm_pio`, which supplies them."""

# mypy: disable-error-code="name-defined"
# ruff: noqa: F821

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from swinggate.shim import start_up

if TYPE_CHECKING:
    from swinggate.core.gateway import Hardware


@start_up
def assembled(hardware: Hardware) -> Any:
    def count_falls() -> None:
        """X goes down by one each time that the pin has stayed high, and then low, for OSR turns of a loop."""
        pull()
        wrap_target()
        label("await_high")
        wait(1, pin, 0)
        mov(y, osr)
        label("high")
        jmp(pin, "still_high")
        jmp("await_high")
        label("still_high")
        jmp(y_dec, "high")

        label("await_low")
        wait(0, pin, 0)
        mov(y, osr)
        label("low")
        jmp(pin, "await_low")
        jmp(y_dec, "low")
        jmp(x_dec, "await_high")

    return hardware.rp2.asm_pio(autopush=True, push_thresh=30)(count_falls)
