"""The keys and the planning that the inputs on a UART share."""

from fractions import Fraction
from typing import Annotated, Literal

from pydantic import Field

from swinggate.inputs import records
from swinggate_common.errors import UserError
from swinggate_host.adapters.pins import edge_watch
from swinggate_host.adapters.stalls import LONG_STALL, if_stalled, note_short_period
from swinggate_host.model.builder import BATCH, LARGEST_BLOCK, Builder
from swinggate_host.model.code import HARDWARE, Call, Name
from swinggate_host.model.parts import Asset, PlannedAdapter
from swinggate_host.model.settings import Input, Period
from swinggate_host.model.slots import in_slots

Pin = Annotated[int, Field(ge=0)]
MOST_BYTES = 2048  # of a record
Longest = Annotated[int, Field(ge=8, le=MOST_BYTES)]

MOST_REQUEST = 64  # bytes
BETWEEN_RECORDS = Fraction(1, 10)  # of quiet, after which a reply is not still coming
USUAL_TIMEOUT = Fraction(10)
RING_SECONDS = Fraction(1, 2)  # of a busy line, that the receive ring holds
RING_LIMITS = (512, 4096)
INTAKE_LIMITS = (256, 1024)
MOST_BLOCK_BYTES = 3000
# The data register and the DMA request of each UART's receiver, from the chips' data sheets.
RECEIVERS = {"rp2040": ((0x40034000, 21), (0x40038000, 23)), "rp2350": ((0x40070000, 29), (0x40078000, 31))}
RECEIVE_STATUS = 4  # from the data register
INVERT_RX = {"rp2": 2, "esp32": 4}  # each port's `UART.INV_RX`
SLOWEST_BY_DMA = 57_600  # baud, on an RP2 that writes no flash. Its driver takes as long to read a byte as to parse it
FASTEST_WATCHED = 115_200  # baud; a faster line's edges could interrupt the board before it can turn them off
DRIVER_DELAY = 16  # characters; an ESP32's driver hands over the last bytes after 10 of silence
LEAST_RING = 32  # that an RP2's driver takes


def clamp(amount: Fraction | int, limits: tuple[int, int]) -> int:
    return min(max(int(amount), limits[0]), limits[1])


def uart_heap(ring: int) -> int:
    """An input that starts again gets new rings before it lets go of the old."""
    return 2 * (ring + 400)


class UartInput(Input):
    rx: Pin
    """The GPIO that receives."""
    tx: Pin | None = None
    """The GPIO that sends. It is driven high even if nothing is sent. The default is the UART's usual one."""
    uart: int | None = None
    """Which UART. The default is a free one that has these pins."""
    baud: Annotated[int, Field(ge=300, le=2_000_000)] = 9600
    """The line's speed."""
    data_bits: Literal[7, 8] = 8
    """The bits in a character."""
    parity: Literal["none", "even", "odd"] = "none"
    """The line's parity."""
    stop_bits: Literal[1, 2] = 1
    """The stop bits after a character."""

    @property
    def byte_time(self) -> Fraction:
        return Fraction(1 + self.data_bits + (self.parity != "none") + self.stop_bits, self.baud)

    def claim_port(self, builder: Builder) -> tuple[int, int, int, int]:
        """The arguments of `open_uart`."""
        board, pins = builder.board, builder.pins
        number = pins.claim_uart(builder.key, self.uart, self.tx, self.rx)
        if self.tx is not None:
            return number, self.baud, self.tx, self.rx
        # MicroPython cannot open a UART without driving some TX pin.
        usual = board.uart_tx[str(number)][:1] if board.uart_tx else board.spare_tx[str(number)]
        tx = next((pin for pin in usual if f"pin {pin}" not in pins.users), usual[0])
        try:
            pins.claim_pin(builder.where("tx") + " (by default)", tx, output=True)
        except UserError:
            problem = f"a UART always drives a TX pin, and its usual one, {tx}, is not free"
            raise builder.error("tx", f"{problem}. Give a spare pin.") from None
        return number, self.baud, tx, self.rx

    def port_options(self, ring: int) -> dict[str, int | None]:
        parity = {"none": None, "even": 0, "odd": 1}[self.parity]
        return {"rxbuf": ring, "bits": self.data_bits, "parity": parity, "stop": self.stop_bits}


class RecordInput(UartInput):
    """A sensor that sends records."""

    period: Period | None = None
    """The usual time between readings. The default timeout is three of these and at least 1s, or else 10s."""
    invert: bool = False
    """`rx` idles low, as from a sensor with RS-232's polarity at logic level. `tx` is not inverted."""

    def periods(self) -> list[Fraction]:
        """Readings that share a tick would end a door's run."""
        if not self.period or self.period >= Fraction(2, 1000):
            return []
        return [Fraction(1, 10**4 if self.period >= Fraction(2, 10**4) else 10**5)]

    def add_asset(self, builder: Builder, points: int, least_rows: int = 4) -> Asset:
        interval = self.period or 3 * points * self.byte_time
        affordable = MOST_BLOCK_BYTES // (16 + 8 * points)
        rows = clamp(min(BATCH // interval + 2, affordable), (least_rows, LARGEST_BLOCK))
        return builder.add_asset(self.asset_name, self.period, rows)

    def add_reader(
        self, builder: Builder, asset: Asset, reader: str, longest: int, settings: dict[int, int], *arguments: object
    ) -> PlannedAdapter:
        """`reader` is a RecordInput of the firmware, as `module.Class`. `settings` fill its state from OWN on."""
        self.finish_asset(builder, asset, max(3 * self.period, Fraction(1)) if self.period else USUAL_TIMEOUT)
        port = self.claim_port(builder)
        ring = clamp(RING_SECONDS / self.byte_time, RING_LIMITS)
        intake = clamp(2 * BATCH / self.byte_time, INTAKE_LIMITS)
        named = {records.BYTE_TIME: int(self.byte_time * 4_000_000), records.LONGEST: longest, **settings}
        state = in_slots(named, records.OWN + len(settings), records.BYTE_TIME)
        planned = builder.add_adapter(
            Call(f"swinggate.inputs.{reader}", HARDWARE, asset, state, *arguments),
            produces=[asset],
            counters=in_slots({records.REJECTED: "rejected", records.OVERRUNS: "overruns"}, records.COUNTERS),
            heap=uart_heap(ring),
        )
        receiver = RECEIVERS[builder.board.chip][port[0]] if builder.board.chip in RECEIVERS else None
        options = self.port_options(ring)
        if self.invert:
            options["invert"] = INVERT_RX["rp2" if receiver else "esp32"]
        planned.setup.append(("connect", (port, options, intake, receiver[0] + RECEIVE_STATUS if receiver else 0)))
        if self.baud <= FASTEST_WATCHED and (watch := edge_watch(builder, self.rx, DRIVER_DELAY * self.byte_time)):
            planned.setup.append(("wake_by", (watch,)))

        def receive_by_dma(size: int, registers: tuple[int, int]) -> None:
            dma = Call("swinggate.inputs.uart_dma.DmaReceiver", HARDWARE, (size - 1).bit_length(), *registers)
            options["rxbuf"], planned.heap = LEAST_RING, uart_heap(LEAST_RING)
            planned.setup = [each for each in planned.setup if each[0] != "receive_by"] + [("receive_by", (dma,))]

        # A program of the user's could end with the DMA still writing to the heap.
        if receiver and self.baud >= SLOWEST_BY_DMA and not builder.target.hosted:
            receive_by_dma(ring, receiver)

        def expect_stalls(_: str) -> None:
            size = clamp(LONG_STALL / self.byte_time + records.FIFO, RING_LIMITS)
            if receiver:
                receive_by_dma(size, receiver)
            else:
                options["rxbuf"], planned.heap = size, uart_heap(size)
            planned.setup.append(("expect_stalls", (Call("swinggate.inputs.pauses.Pauses", Name("hardware.clock")),)))

        if_stalled(builder, expect_stalls)
        return planned

    def add_request(self, builder: Builder, reader: PlannedAdapter, request: bytes) -> None:
        if not request:
            return
        if not (period := self.period):
            raise builder.error("request", "it is sent once a `period`. Give one.")
        if len(request) > MOST_REQUEST or len(request) * self.byte_time > period:
            problem = f"it must be at most {MOST_REQUEST} bytes, and leave within a `period`"
            raise builder.error("request", f"{problem}. Shorten it.")
        ticks = builder.ticks(period, "period")
        quiet = max(1, int(min(BETWEEN_RECORDS, period / 2) / builder.tick))
        builder.features.add("WITH_REQUESTS")
        reader.setup.append(("ask_with", (Call("swinggate.inputs.request.Request", reader, request, ticks, quiet),)))
        if_stalled(builder, lambda name: note_short_period(builder, name, period))

    def watch_each_point(self, builder: Builder, asset: Asset) -> None:
        """For protocols that send points in separate records, one kind of which could stop unnoticed."""
        if asset.timeout and len(asset.signals) > 1:
            # By default, allow for records that are rarer than the `period`.
            timeout = asset.timeout if self.timeout else max(asset.timeout, int(USUAL_TIMEOUT / builder.tick))
            watch = builder.add_adapter(None, consumes=[asset], counters=["points overdue"])
            watch.role, watch.type, watch.name = "filter", "overdue", f"{builder.name}.overdue"
            watch.call = Call("swinggate.filters.overdue.Overdue", len(asset.signals), timeout)
