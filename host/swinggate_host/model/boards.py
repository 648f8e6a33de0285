"""The facts of each board, and who uses which of its pins."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from swinggate_common.errors import UserError, suggest

FIRST_PLAIN_PIN = 4  # an ESP32 reads some of the lower ones at reset


@dataclass(frozen=True)
class Board:
    name: str
    title: str
    chip: str  # "rp2040", "rp2350", "esp32", "esp32s3" or "esp32c3"
    architectures: list[str]  # for mpy-cross; the first is the usual one
    heap: int  # bytes that a plan may use, code included
    console_baud: int  # 0 where USB sets the pace
    gpio: list[int]
    input_only: list[int]
    adc: list[int]
    uarts: list[int]
    flash: int = 2 << 20  # bytes of its filesystem
    boot_select: int | None = None  # low at reset, it starts the ROM's loader in place of the firmware
    largest_block: int = 0  # bytes, where the heap lies in several pieces
    radio_heap: int | None = None  # bytes of `heap` that Wi-Fi's driver takes once it is on; None without a radio
    spare_tx: dict[str, list[int]] = field(default_factory=dict)  # by UART, for one that only listens
    uart_tx: dict[str, list[int]] = field(default_factory=dict)  # by UART; empty where any pin will do
    uart_rx: dict[str, list[int]] = field(default_factory=dict)
    adc_volts: dict[str, list[float]] = field(default_factory=dict)  # the linear range, by attenuation, if it has any
    refused: dict[str, list[int]] = field(default_factory=dict)  # pins, by the reason that they cannot be used
    refused_adc: dict[str, list[int]] = field(default_factory=dict)


def board_names() -> list[str]:
    found = files("swinggate_boards").iterdir()
    return sorted(file.name.removesuffix(".toml") for file in found if file.name.endswith(".toml"))


@cache
def load_board(name: str) -> Board:
    if name not in board_names():
        raise UserError(f"board: there is no board {name!r}. {suggest(name, board_names())}")
    return Board(name, **tomllib.loads(files("swinggate_boards").joinpath(f"{name}.toml").read_text(encoding="utf-8")))


class Pins:
    """Each claim takes the key that makes it, and refuses what the board cannot do or has already given out."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.users: dict[str, str] = {}
        self.converter_is_streaming = False

    @property
    def is_console_used(self) -> bool:
        return "the USB port" in self.users

    @property
    def is_radio_used(self) -> bool:
        return "the radio" in self.users

    def claim_console(self, key: str) -> None:
        self._take("the USB port", key)

    def claim_radio(self, key: str) -> None:
        if self.board.radio_heap is None:
            able = [name for name in board_names() if load_board(name).radio_heap is not None]
            raise UserError(f"{key}: the {self.board.title} has no radio. Set `board` to one of {', '.join(able)}.")
        self._take("the radio", key)

    def claim_pin(self, key: str, pin: int, output: bool = False, may_be_held_low: bool = True) -> None:
        """At reset, a sensor can hold its line low, and so can the resistor on a transceiver's direction pin."""
        board = self.board
        reasons = [reason for reason, pins in board.refused.items() if pin in pins]
        if may_be_held_low and pin == board.boot_select:
            reasons.append("selects the boot mode, so wiring that holds it low at reset stops it booting")
        if output and pin in board.input_only:
            reasons.append("is input only")
        if reasons:
            raise UserError(f"{key}: pin {pin} of the {board.title} {reasons[0]}. {self._suggest_pin()}")
        if pin not in board.gpio:
            raise UserError(f"{key}: the {board.title} has no GPIO {pin}. Use one of {_listed(board.gpio)}.")
        self._take(f"pin {pin}", key)

    def claim_adc(self, key: str, pin: int) -> None:
        if pin not in self.board.adc:
            reason = next((reason for reason, pins in self.board.refused_adc.items() if pin in pins), "has no ADC")
            raise UserError(
                f"{key}: pin {pin} of the {self.board.title} {reason}. Use one of {_listed(self.board.adc)}."
            )
        self.claim_pin(key, pin)

    def claim_converter(self, key: str, alone: bool) -> None:
        """Inputs can share the ADC, unless one has it running freely."""
        other = self.users.get("the ADC")
        if other and (alone or self.converter_is_streaming):
            raise UserError(
                f"{key}: the ADC is also used by {other}, and a period under 10ms needs all of it. "
                "Put all analog pins in one input."
            )
        self.users["the ADC"], self.converter_is_streaming = key, alone

    def claim_uart(self, table: str, uart: int | None, tx: int | None, rx: int | None) -> int:
        """`table` is the key of the table that has `uart`, `tx` and `rx`. Returns the UART's number."""
        board = self.board
        if uart is not None and uart not in board.uarts:
            raise UserError(f"{table}.uart: the {board.title} has no free UART {uart}. Use {_listed(board.uarts)}.")
        choices = board.uarts if uart is None else [uart]
        for key, pin, wiring in (("tx", tx, board.uart_tx), ("rx", rx, board.uart_rx)):
            if pin is None:
                continue
            if wiring:
                able = [number for number in choices if pin in wiring[str(number)]]
                if not able:
                    pins = _listed([each for number in choices for each in wiring[str(number)]])
                    raise UserError(f"{table}.{key}: pin {pin} cannot be this UART's {key}. Use one of {pins}.")
                choices = able
            self.claim_pin(f"{table}.{key}", pin, output=key == "tx", may_be_held_low=key == "rx")
        uart = next((number for number in choices if f"UART {number}" not in self.users), choices[0])
        self._take(f"UART {uart}", f"{table}.uart")
        return uart

    def uart_of(self, table: str) -> int | None:
        """The UART that this table has claimed."""
        return next((uart for uart in self.board.uarts if self.users.get(f"UART {uart}") == f"{table}.uart"), None)

    def _suggest_pin(self) -> str:
        board = self.board
        unfit = {*board.input_only, *(pins[0] for pins in board.spare_tx.values()), board.boot_select}
        free = [pin for pin in board.gpio if pin not in unfit and f"pin {pin}" not in self.users]
        plain = [pin for pin in free if pin >= FIRST_PLAIN_PIN] or free
        return f"Use another, such as {plain[0]}." if plain else "Use another."

    def _take(self, thing: str, key: str) -> None:
        if thing in self.users:
            raise UserError(f"{key}: {thing} is already used by {self.users[thing]}. Use another.")
        self.users[thing] = key


def _listed(pins: list[int]) -> str:
    return ", ".join(map(str, sorted(pins)))
