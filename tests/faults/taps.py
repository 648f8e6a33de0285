"""Notes what passes through a simulated board in one boot, without changing it."""

import re
from collections import defaultdict, deque
from decimal import Decimal
from functools import cache
from itertools import takewhile
from math import inf

from swinggate.core import points
from swinggate.core.adapter import UNFINISHED
from swinggate.core.block import CURSOR, ERA, FILLED, FIRST, POINTS, STOP, TICK, UNTIL, WIDTH
from swinggate.core.clock import TICK_BITS
from swinggate.maths.decades import DECADE_SHIFT, DECADES
from swinggate.outputs.queue import PREFIX
from swinggate.outputs.spool_files import BLOCK
from swinggate.quality import ABSENT, BAD, NO_READING, OVER_RANGE, STOPPED
from tests.faults.truth import FLAGS, Boot, Drop, Sample, SpoolFile, Track, require
from tests.support.passes import wrap_kernels

RESERVED = {points.TOTAL: "Total", points.MISSING: "(missing)", points.OTHER: "(other)"}


@cache
def names_of(flags):
    return frozenset(name for bit, name in enumerate(FLAGS) if flags >> bit & 1)


def after(owner, method, listener):
    """Has `listener` called with the same arguments, each time that the method returns."""
    inner = getattr(owner, method)

    def both(*arguments):
        result = inner(*arguments)
        listener(*arguments)
        return result

    setattr(owner, method, both)


def rows_between(rows, first, stop):
    return [rows[at : at + rows[WIDTH]] for at in range(first, stop, rows[WIDTH])]


def rows_of(block):
    return rows_between(block.rows, block.rows[FIRST], block.rows[STOP])


class Taps:
    def __init__(self, board, plan, files):
        """`files` has the spool's, by number, from boot to boot."""
        self.board, self.gateway = board, board.gateway
        self.adapters = dict(zip(plan.adapters, self.gateway.router.adapters, strict=True))
        clock = self.gateway.clock  # which a full console can hold up at boot
        began = board.seconds_at(
            board.microseconds() - clock.since_read() - clock.tick * clock.tick_us - clock.spare_us
        )
        self.boot = Boot(self.gateway.hardware.boot, began, clock.tick_us, board.rate)
        stream = plan.builder.streams[0]
        self.link = self.adapters[stream.output]
        self.listeners = defaultdict(list)  # by adapter: each gets the blocks that it has processed
        self.failing = set()  # adapters whose `process` must be called, since a failure is planted there
        wrap_kernels(self.gateway, self._tapped_kernel)
        vars(self.gateway.router).pop("route", None)  # or it would go straight to the pass
        for channel in stream.channels:
            self._tap_channel(channel)
        for asset, block in zip(plan.builder.assets, self.gateway.blocks, strict=True):
            if asset.is_input:
                self._tap_input(asset, block)
        self._tap_queue(self.link.queue)
        if self.link.spool:
            self.boot.save_interval = float(stream.spool.save_interval)
            self.boot.has_lulls = not plan.builder.without_lull
            self._tap_spool(self.link.spool, files)
        channels = [channel.description for channel in plan.builder.channels]
        self.boot.fitted = {each.name: float(each.deviation) for each in channels if each.door == "fitted"}
        for planned, adapter in self.adapters.items():
            if (planned.role, planned.type) == ("output", "text"):
                after(adapter.queue, "push", lambda line, length, _: self.boot.printed.append(line[:length].decode()))

    def _tapped_kernel(self, adapter, block):
        def kernel(*arguments):
            result = UNFINISHED if adapter in self.failing else adapter.kernel(*arguments)
            for listener in self.listeners[adapter] * (result != UNFINISHED):
                listener(rows_of(block))
            return result

        return kernel

    def _after_process(self, adapter, listener):
        self.listeners[adapter].append(listener)
        after(adapter, "process", lambda block: listener(rows_of(block)))

    def _tap_input(self, asset, block):
        samplers = [self._sampler(signal, self.boot.read.setdefault(signal.name, [])) for signal in asset.recorded]
        rows, deliver = block.rows, block.deliver

        def tap_and_deliver():
            for sampler in samplers:
                sampler(rows_between(rows, rows[CURSOR], rows[UNTIL] or rows[FILLED]))
            deliver()

        block.deliver = tap_and_deliver

    def _tap_channel(self, channel):
        description, signal, maker = channel.description, channel.signals[0], self.adapters[channel.maker]
        wrap = float(description.wrap) if description.wrap and description.kind == "number" else None
        deviation = float(description.deviation or 0)
        facts = (
            description.kind,
            description.unit,
            description.step,
            wrap,
            description.door,
            deviation,
            description.min_interval,
        )
        track = self.boot.tracks[description.name] = Track(description.name, *facts, signal.rounded)
        track.from_boot = signal.from_boot

        def stopped(era, tick):
            track.samples.append(Sample(self.board.seconds, (era << TICK_BITS) + tick, None, names_of(BAD | STOPPED)))

        after(maker, "stop", stopped)
        if description.kind == "report":
            self._tap_reports(channel, maker, track)
        else:
            self._after_process(maker, self._sampler(signal, track.samples))

    def _sampler(self, signal, samples):
        resolution = float(signal.resolution)

        def take(rows):
            for row in rows:
                stored, flags = row[signal.at : signal.at + 2]
                if flags & ABSENT:
                    continue
                step = resolution * 10 ** ((flags & DECADES) >> DECADE_SHIFT)
                value = self._label(signal.table.index, stored) if signal.table else (stored + signal.bias) * step
                ticks = (row[ERA] << TICK_BITS) + row[TICK]
                samples.append(Sample(self.board.seconds, ticks, None if flags & BAD else value, names_of(flags), step))

        return take

    def _label(self, table, index):
        labels = self.gateway.labels[table]
        is_known = 0 <= index < labels.count()
        return labels.text[labels.start(index) : labels.start(index + 1)].decode() if is_known else None

    def _category(self, channel, key):
        """As docs/actions.md names it."""
        if channel.category_kind == "text":
            label = self._label(channel.table, key)
            is_decimal = re.fullmatch(r"-?\d+\.\d*", label)
            return label.rstrip("0").rstrip(".") if is_decimal else "\\" * (label in RESERVED.values()) + label
        if channel.category_kind == "boolean":
            return "true" if key else "false"
        return f"{((key + channel.bias) * Decimal(channel.resolution)).normalize():f}"

    def _tap_reports(self, channel, inventory, track):
        description, records, samples = channel.description, self.gateway.router.points.records, track.samples
        track.in_percent, track.most_categories = description.percentage, description.entries - len(RESERVED)

        def take(is_draft):
            waiting = range(points.RECORDS, records[points.USED], points.RECORD)
            (number, era, tick, _, flags), *rest = [records[at : at + points.RECORD] for at in waiting] or [[-1] * 5]
            if number != channel.number or flags & BAD:
                return
            amounts = {}
            for _, kind, key, amount, _ in takewhile(lambda record: record[0] == points.ENTRY, rest):
                unit = 0.01 if description.percentage and kind != points.TOTAL else float(description.total_resolution)
                name = RESERVED.get(kind) or self._category(description, key)
                amounts[name] = amounts.get(name, 0) + amount * unit
            sample = Sample(self.board.seconds, (era << TICK_BITS) + tick, amounts, frozenset(), 0, is_draft)
            if samples and samples[-1].is_draft and samples[-1][1:3] == sample[1:3]:
                samples[-1] = samples[-1] if is_draft else sample
            else:
                samples.append(sample)

        def count(rows):
            for row in rows:
                key, flags = row[place : place + 2] if place else (0, BAD)
                if row[POINTS + 1] & NO_READING:
                    continue
                if (flags & OVER_RANGE and description.category_kind == "text") or (
                    flags & DECADES and not flags & BAD
                ):
                    track.counted.append("(other)")
                elif not flags & ABSENT or not skips_absent:
                    track.counted.append("(missing)" if flags & (BAD | ABSENT) else self._category(description, key))

        after(self.link, "write", lambda _: take(False))
        after(inventory, "preview", lambda _: take(True))
        if not description.by_time:
            place, _, skips_absent, *_ = inventory.state
            track.counted = []
            self._after_process(inventory, count)

    def _tap_queue(self, queue):
        pushed, dropped = deque(), [0]  # when each frame was, and its length
        pressed = [inf]

        def note(frame, length, *_):
            pushed.append((self.board.seconds, length))
            gone = [pushed.popleft() for _ in range(len(pushed) - queue.frames)]
            was_pressed = 4 * sum(size + PREFIX for _, size in [*gone, *pushed][:-1]) > 3 * queue.size
            was_freed = len(gone) > queue.dropped - dropped[0]
            pressed[0] = min(pressed[0], self.board.seconds) if was_pressed and not was_freed else inf
            if queue.dropped != dropped[0]:
                dropped[0], (sealed, size) = queue.dropped, gone[-1]
                self.boot.drops.append(Drop(self.board.seconds, sealed, len(queue.ring) - queue.used - size, *pressed))

        after(queue, "push", note)

    def _tap_spool(self, spool, files):
        folder, board = spool.files, self.board
        writer, remove_oldest = folder.writer, folder.remove_oldest

        def opening():
            if not folder.end:
                since = self.boot.files[-1].saved if spool.backlog and self.boot.files else board.seconds
                files[folder.next] = SpoolFile(since, board.seconds)
                self.boot.files.append(files[folder.next])
            return writer()

        def saved(*_):
            self.boot.files[-1].saved = board.seconds

        def removing():
            if folder.oldest == folder.first:
                require(folder.used + spool.queue.used + 2 * BLOCK > folder.size, "the spool dropped a file needlessly")
                files[folder.oldest].fate += "|queue overflow"
            remove_oldest()

        folder.writer, folder.remove_oldest = opening, removing
        after(folder, "finish", saved)
