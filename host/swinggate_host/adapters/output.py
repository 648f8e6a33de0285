"""What outputs share: choosing each signal's form, and a port."""

from typing import Annotated, Literal

from pydantic import Field

from swinggate.actions import forward as raw
from swinggate.core.points import RECORD
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import HARDWARE, Call, Name
from swinggate_host.model.parts import PlannedChannel, Signal
from swinggate_host.model.settings import Grouping, by_asset
from swinggate_host.model.slots import in_slots, with_entries

UART_BURST = 128  # bytes; half the UART's transmit buffer


class Output(Grouping):
    raw: bool = False
    """Send every sample, even of signals that have a door."""

    def plan(self, builder: Builder) -> None:
        for group, signals in self.groups(builder, self.select(builder)).items():
            self.plan_child(builder, group, self._channels(builder, signals))

    def plan_child(self, builder: Builder, group: str, channels: list[PlannedChannel]) -> None:
        raise NotImplementedError

    def _channels(self, builder: Builder, signals: list[Signal]) -> list[PlannedChannel]:
        usable = [channel for channel in builder.channels if not (self.raw and channel.description.door)]
        channel_of = {signal: channel for channel in reversed(usable) for signal in channel.signals}
        for asset, points in by_asset([signal for signal in signals if signal not in channel_of]).items():
            channels = [builder.add_channel(signal) for signal in points]
            entries = [{raw.POINT: each.signals[0].at, raw.OUT_CHANNEL: each.number} for each in channels]
            columns = [in_slots(entry, raw.COLUMN_WORDS) for entry in entries]
            state = with_entries({raw.ROOM: len(columns) * RECORD}, raw.COLUMNS, raw.STATE_END, columns)
            forward = builder.add_adapter(
                Call("swinggate.actions.forward.Forward", state), reads=points, knows_decades=True
            )
            forward.role, forward.type, forward.name = "action", "forward", f"{builder.name}.raw"
            builder.reserve_points(max(len(points), asset.rows))
            for channel in channels:
                channel.maker = forward
                channel_of[channel.signals[0]] = channel
        return list(dict.fromkeys(channel_of[signal] for signal in signals))


class SerialOutput(Output):
    port: Literal["usb", "uart"] = "usb"
    """`usb` is the port that has the REPL."""
    uart: int | None = None
    """The UART's number. The default is the one that its pins belong to, or else the first free."""
    tx: int | None = None
    """The UART's transmit pin, as a GPIO number."""
    rx: int | None = None
    """The UART's receive pin. It needs one even if it only sends: the default is a free one, which becomes an input."""
    baud: Annotated[int, Field(ge=300, le=4_000_000)] = 115200
    """The UART's speed."""

    def open_port(self, builder: Builder, listens: bool) -> tuple[Call | Name, int]:
        """The port, and the bytes a second that it carries (0 if USB sets the pace)."""
        if self.port == "usb":
            self.refuse_uart_keys(builder)
            builder.pins.claim_console(builder.where("port"))
            return Name(f"{HARDWARE.text}.console"), builder.board.console_baud // 11
        if self.tx is None or (listens and self.rx is None):
            raise builder.error("tx" if self.tx is None else "rx", "missing. Give the UART's pin.")
        number = builder.pins.claim_uart(builder.key, self.uart, self.tx, self.rx)
        rx = _idle_rx(builder, number) if self.rx is None else self.rx
        uart = Call("swinggate.core.uart.open_uart", HARDWARE, number, self.baud, self.tx, rx)
        pace = Call("swinggate.ports.Pace", HARDWARE, self.baud, UART_BURST)
        return Call("swinggate.ports.UartPort", uart, pace), self.baud // 11

    def refuse_uart_keys(self, builder: Builder) -> None:
        for key in self.model_fields_set & {"uart", "tx", "rx", "baud"}:
            raise builder.error(key, 'this is for a UART. Add port = "uart", or remove it.')


def _idle_rx(builder: Builder, uart: int) -> int:
    """Given no RX pin, MicroPython takes the UART's usual one, which may be in use or wired to an ESP32's flash."""
    board = builder.board
    able = board.uart_rx[str(uart)] if board.uart_rx else reversed(board.gpio)
    for pin in able:
        if f"pin {pin}" not in builder.pins.users:
            return pin
    raise builder.error("rx", "a UART always takes an RX pin, and none is free. Free one, or use another UART.")
