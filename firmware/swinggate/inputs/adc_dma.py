"""The RP2040's ADC running freely, with DMA filling a ring, so that a pause of the loop delays no conversion.

The ADC's clock and the microsecond counter come from one crystal, so a sample's time follows from its number.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from swinggate.core.block import ARRIVED_ERA, ARRIVED_TICK, END, ERA, FILLED, POINTS, TICK, WIDTH
from swinggate.core.clock import TICK_BITS, TICK_MASK
from swinggate.core.deadline import DUE_ERA, DUE_TICK, PERIOD, advance, lateness, schedule
from swinggate.core.features import WITH_SCALES
from swinggate.inputs.adc import AdcInput, scale_rows
from swinggate.maths.integers import SMALL, words, wrapping_add
from swinggate.maths.signs import below
from swinggate.shim import const, fast_int, fast_ptr32, inline, micropython, ptr8, ptr32, start_up, view

if TYPE_CHECKING:
    from swinggate.inputs.ring_dma import DmaRing

FIRST_PIN = const(26)
CONTROL = 0x4004C000
FIFO_CONTROL = 0x4004C008
FIFO = 0x4004C00C
DIVIDER = 0x4004C010
ENABLE = const(1)
START_MANY = const(8)
CHANNEL_SHIFT = const(12)
ROUND_ROBIN_SHIFT = const(16)
_FIFO_DEPTH = const(8)
_REQUEST_EACH_SAMPLE = const(1 << 24 | 8 | 1)
_ADC_REQUEST = const(36)
_SETUP_US = const(300)  # from reading the clock to being ready to start

# The kernels' state. Distances in the ring are in bytes.
_RING_END = const(0)  # in its buffer
_RING_SIZE = const(1)
_READING = const(2)  # from one reading's conversions to the next's
_ROUND = const(3)  # from one summed conversion of a pin to the next
_STATE = const(4)


@micropython.viper
def _stamp(rows: ptr32, at: int, era: int, tick: int, period: int, now_era: int, now_tick: int) -> None:
    """Dates the rows from `at` on."""
    while at != rows[FILLED]:
        _date(view(rows, at), era + (tick >> TICK_BITS), tick & TICK_MASK, now_era, now_tick)
        tick += period  # a block spans far less than an era
        at += rows[WIDTH]


@inline
def _date(row: fast_ptr32, era: int, tick: int, now_era: int, now_tick: int) -> None:
    row[ERA] = era
    row[TICK] = tick
    row[ARRIVED_ERA] = now_era
    row[ARRIVED_TICK] = now_tick


@micropython.viper
def _sum(state: ptr32, rows: ptr32, at: int, ring: ptr8, byte: int) -> None:
    """Fills in one point, from its place `at` to the last row, with the conversions from the ring's `byte` on."""
    size = state[_RING_SIZE]
    _sum_rows(state, rows, at, ring, state[_RING_END] - size + (byte & (size - 1)))


@inline
def _sum_rows(state: ptr32, rows: ptr32, at: int, ring: ptr8, byte: fast_int) -> None:
    while below(at, rows[FILLED]):
        total = 0
        left = state[_READING]
        while left:
            total += (ring[byte] & 255) + ((ring[byte + 1] & 15) << 8)
            byte += state[_ROUND]
            if byte - state[_RING_END] >= 0:
                byte -= state[_RING_SIZE]
            left -= state[_ROUND]
        point = view(rows, at)
        point[0] = total
        point[1] = 0
        at += rows[WIDTH]


@start_up
def safe_conversions(ring_bits: int) -> int:
    """How many can wait, well clear of those being written."""
    return 3 << ring_bits - 3


class DmaAdc(AdcInput):
    @start_up
    def stream(self, ring: DmaRing, divider: int, rounds: int, lull: int) -> None:
        """A period has `rounds` of all the pins, of which `oversample` are summed. The divider is in 256ths.

        `lull` is how few conversions must be waiting for a stall to lose none.
        """
        self.ring = ring
        self.divider = divider
        self.conversions = rounds * len(self.pins)
        self.lull = lull
        self.period_ms = self.due[PERIOD] * self.clock.tick_us // 1000
        self.safe = safe_conversions(ring.bits)
        self.state = state = words(_STATE)
        state[_RING_SIZE] = ring.mask + 1
        state[_RING_END] = ring.start + ring.mask + 1
        state[_READING] = 2 * self.conversions
        state[_ROUND] = 2 * self.conversions // self.oversample
        self.order = sorted(pin[0] - FIRST_PIN for pin in self.pins)
        # Each point's place in a row, and its first conversion's in a reading.
        self.places = [(POINTS + 2 * at, self.order.index(pin[0] - FIRST_PIN)) for at, pin in enumerate(self.pins)]

    def start(self) -> None:
        super().start()
        self._halt()
        hardware, clock, memory = self.hardware, self.clock, self.hardware.machine.mem32
        memory[FIFO_CONTROL] = _REQUEST_EACH_SAMPLE
        memory[DIVIDER] = self.divider - 256
        self.ring.open(FIFO, _ADC_REQUEST, 1)
        control = ENABLE | self.order[0] << CHANNEL_SHIFT | sum(1 << ROUND_ROBIN_SHIFT + each for each in self.order)
        memory[CONTROL] = control
        # The conversions that are summed lie either side of their sample's time.
        early = self.due[PERIOD] * clock.tick_us * (self.oversample - 1) // (2 * self.oversample)
        clock.read()
        schedule(self.due, clock.era, clock.tick + (_SETUP_US + early) // clock.tick_us + 2, self.due[PERIOD])
        wait = -lateness(self.due, clock.era, clock.tick) * clock.tick_us - clock.spare_us - early
        hardware.sleep_us(max(0, wait - ((clock.ticks_us() - clock.counter) & SMALL)))
        memory[CONTROL] = control | START_MANY

    def stop(self, era: int, tick: int) -> None:
        self._halt()

    def _halt(self) -> None:
        """A soft reset leaves the ADC running, so starting begins with this too."""
        memory = self.hardware.machine.mem32
        memory[CONTROL] = ENABLE
        self.hardware.sleep_us(5)  # for the conversion under way
        self.ring.close()
        memory[FIFO_CONTROL] = 0
        for _ in range(_FIFO_DEPTH):
            memory[FIFO]

    def poll(self) -> None:
        rows, conversions = self.block.rows, self.conversions
        waiting = self.ring.any()
        count = waiting // conversions
        if not count or rows[FILLED] == rows[END]:
            return
        if waiting > self.safe:
            count -= self.safe // 4 // conversions  # enough that the loop catches up, and gaps are few
            gap = rows[FILLED]
            self.miss(count)
            rows[gap + ARRIVED_ERA], rows[gap + ARRIVED_TICK] = self.clock.era, self.clock.tick
        else:
            count = min(count, (rows[END] - rows[FILLED]) // rows[WIDTH])
            self._take(rows, count)
        self.ring.take(count * conversions)

    def may_sleep_ms(self) -> int:
        """Until the next reading is whole."""
        return self.period_ms and (self.conversions - self.ring.any()) * self.period_ms // self.conversions

    def in_lull(self) -> bool:
        return self.ring.any() < self.lull

    def _take(self, rows: ptr32, count: int) -> None:
        first, clock, due = rows[FILLED], self.clock, self.due
        rows[FILLED] = first + count * rows[WIDTH]
        clock.read()  # or a reading could arrive before its own time
        _stamp(rows, first, due[DUE_ERA], due[DUE_TICK], due[PERIOD], clock.era, clock.tick)
        for place, conversion in self.places:
            _sum(self.state, rows, first + place, self.ring.buffer, 2 * (self.ring.taken + conversion))
        if WITH_SCALES and self.scales:
            scale_rows(rows, self.scales, first, len(self.scales))
        advance(due, count)
        self.processed = wrapping_add(self.processed, count)
