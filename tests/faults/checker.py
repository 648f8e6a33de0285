"""Holds a store against the truth. It uses sqlite3 and the documented views, and none of the product's code."""

import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from itertools import groupby, pairwise

from tests.faults.excuses import Excuses
from tests.faults.truth import DEVIATION, FLUSH_SIZE, LIMIT, MAX_CATEGORIES, MAX_LABELS, MAX_WIDEN, START_US

POINTS = ("level", "setpoint", "state", "count")
EPSILON = 1e-6
CALM_ACCURACY = 0.05  # seconds, on a two-way line with no fault on it or on the host's clock


class Broken(AssertionError):
    """A promise."""


def require(holds, promise, *evidence):
    if not holds:
        shown = [dict(each) if isinstance(each, sqlite3.Row) else each for each in evidence]
        raise Broken("\n    ".join([promise, *map(str, shown)]))


class Reading:
    def __init__(self, place, seconds, boot, ticks, values):
        self.place, self.seconds, self.boot, self.ticks, self.values = place, seconds, boot, ticks, values
        self.unlabelled = False  # the table of labels had no room for its state

    def __repr__(self):
        return str(vars(self))


def readings_of(truth):
    """With None for each value that a gateway must call bad."""
    readings, labels = [], defaultdict(set)
    for seconds, boot, board_us, values in truth.samples:
        if values:
            reading = Reading(len(readings), seconds, boot, board_us // truth.setup.tick_us, dict(values))
            for name in ("level", "setpoint"):
                if abs(values[name] or 0) > LIMIT:
                    reading.values[name] = None
            if values["state"] and len(labels[boot]) < MAX_LABELS:
                labels[boot].add(values["state"])
            if values["state"] and values["state"] not in labels[boot]:
                reading.values["state"], reading.unlabelled = None, True
            readings.append(reading)
    return readings


def check(path, truth):
    """Raises Broken, or returns figures: counts, and the worst of each measure."""
    with closing(sqlite3.connect(path)) as connection:
        connection.row_factory = sqlite3.Row
        views = {
            "points": "id, signal, value, text, quality, deviation, time_us, accuracy, boot, ticks",
            "inventory": "id, category, value, boot, ticks",
            "losses": "id, signal, reason, points, start_us, end_us",
        }
        rows = [connection.execute(f"SELECT {columns} FROM {view}").fetchall() for view, columns in views.items()]
    return Checker(truth, *(sorted(each, key=lambda row: row["id"]) for each in rows)).check()


class Checker:
    def __init__(self, truth, points, entries, losses):
        self.truth, self.setup = truth, truth.setup
        self.points, self.entries, self.losses = points, entries, {row["id"]: row for row in losses}
        self.markers = {row["id"]: row for row in points if row["id"] in self.losses}
        self.readings = readings_of(truth)
        self.excuses = Excuses(truth, self.readings)
        self.at = {(each.boot, each.ticks): each for each in self.readings}
        self.counts, self.worst = Counter(), defaultdict(float)
        self.boots = self._match_boots()

    def check(self):
        for name in POINTS:
            self._check_signal(name, [row for row in self.points if row["signal"] == f"tank.{name}"])
        self._check_inventory()
        self.counts.update(f"gaps: {loss['reason']}" for loss in self.losses.values())
        self.counts["readings"] = len(self.readings)
        return self.counts, self.worst

    def _match_boots(self):
        """The true boot for each of the store's: the one with most readings at its points' ticks."""
        votes = defaultdict(Counter)
        for row in self.points:
            for boot in range(1, len(self.truth.ends) + 2):
                if (reading := self.at.get((boot, row["ticks"]))) and row["id"] not in self.losses:
                    agrees = row["signal"] == "tank.count" and row["value"] == reading.values["count"]
                    votes[row["boot"]][boot] += 1 + 100 * agrees
        return {stored: true.most_common(1)[0][0] for stored, true in votes.items()}

    def _reading_at(self, row):
        reading = self.at.get((self.boots.get(row["boot"]), row["ticks"]))
        require(reading, "a point is at a time when nothing was read", row)
        return reading

    def _check_signal(self, name, rows):
        before, start, gaps = None, -1, []
        for row in rows:
            if row["value"] is None and row["text"] is None:
                require(row["id"] in self.losses, "a point without a value is not in `losses`", row)
                gaps.append(self.losses[row["id"]])
                continue
            reading = self._reading_at(row)
            require(reading.place > start, "a point is stored twice, or out of order", before, row)
            self._check_point(name, row, reading)
            self._check_time(before, row, reading)
            if gaps or not before:
                self._check_gap(name, start, reading.place, gaps)
                require(all(gap["end_us"] == row["time_us"] for gap in gaps), "a loss has a wrong end", row, *gaps)
            else:
                self._check_line(name, before, row, self.readings[start : reading.place + 1])
            before, start, gaps = row, reading.place, []
        self._check_gap(name, start, len(self.readings), gaps)

    def _check_point(self, name, row, reading):
        true = reading.values[name]
        require(true is not None and row["quality"] == "good", "a point has the wrong quality", row, reading)
        if name == "state":
            require(row["text"] == true or self._is_unnamed(row["text"], reading), "a label is wrong", row, reading)
        elif name == "count":
            require(row["value"] == true and row["deviation"] is None, "a raw value is wrong", row, reading)
        else:
            widest = MAX_WIDEN if self.setup.widen and self.excuses.may_widen(reading) else 1
            require(DEVIATION <= row["deviation"] <= widest * DEVIATION, "the deviation is needlessly wide", row)
            allowed = row["deviation"] if name == "level" and self.setup.door == "fitted" else 0.005
            require(abs(row["value"] - true) <= allowed + EPSILON, "a kept value is wrong", row, reading)
            self.counts["widened points"] += row["deviation"] > DEVIATION

    def _is_unnamed(self, label, reading):
        """A label's name is sent apart from its points, and a restart can come before it is sent again."""
        return label.startswith("(label ") and self.excuses.may_lack_names(reading)

    def _check_time(self, before, row, reading):
        if before and before["boot"] == row["boot"]:
            require(row["time_us"] > before["time_us"], "times do not rise", before, row)
        if row["accuracy"] is None:
            require(self.excuses.may_be_unheard(reading), "a boot that could have had a clock sync has none", row)
            return
        true_us = START_US + reading.seconds * 1e6
        error = min(abs(row["time_us"] - true_us - offset) for offset in self.truth.host_offsets_us) / 1e6
        require(error <= row["accuracy"] + self.setup.tick_us / 1e6, f"a time is {error} s off", row, reading)
        if len(self.truth.host_offsets_us) == 1 and self.setup.line != "one way" and not self.truth.spells:
            require(row["accuracy"] <= CALM_ACCURACY, "a time is needlessly vague", row)
            self.worst["time error with a sound link, s"] = max(self.worst["time error with a sound link, s"], error)

    def _check_line(self, name, start, end, readings):
        first, last = readings[0], readings[-1]
        require(first.boot == last.boot, "a line crosses a restart", start, end)
        require(not self.excuses.must_break(first, last), "a line crosses a silence", start, end)
        require(name != "count" or len(readings) == 2, "a raw sample has vanished", start, end)
        for reading in readings[1:-1]:
            true = reading.values[name]
            require(true is not None, "a line crosses a bad sample", start, end, reading)
            if name == "state":
                require(true == first.values[name], "a change of label has vanished", start, end, reading)
                continue
            share = 0 if name == "setpoint" else (reading.ticks - first.ticks) / (last.ticks - first.ticks)
            error = abs(start["value"] + share * (end["value"] - start["value"]) - true) / end["deviation"]
            require(error <= 1 + EPSILON, f"a sample is {error} deviations from its line", start, end, reading)
            self.worst["error, in deviations"] = max(self.worst["error, in deviations"], error)

    def _check_gap(self, name, start, end, gaps):
        """`start` and `end` are the places of the readings on either side, which are stored."""
        missing = self.readings[start + 1 : end]
        reasons = {gap["reason"] for gap in gaps}
        if start < 0:
            # Nothing can tell of boots that came and went before the store first heard of the gateway.
            missing = [each for each in missing if not self.excuses.may_be_unheard(each)]
        require(gaps or not missing, f"{name}: samples have vanished unseen", *missing[:3])
        for gap in gaps:
            require(self.excuses.has_cause(name, gap["reason"], start, end), "a gap has no cause", gap)
        if good := [each for each in missing if name != "inventory" and each.values[name] is not None]:
            marker = self.markers[gaps[0]["id"]]
            is_late = self.boots.get(marker["boot"]) == good[0].boot and marker["ticks"] > good[0].ticks
            require(not is_late, f"{name}: a loss starts after its first sample", marker, good[0])
        for reading in missing:
            if name == "inventory" or reading.values[name] is not None:
                holds = self.excuses.may_lose(name, reading, reasons)
                require(holds, f"{name}: a gap is wider than its cause", reading, self.truth.spells, *gaps)
                if reasons == {"restart"} and not self.truth.spells:
                    lost = self.truth.ends[reading.boot] - reading.seconds
                    self.worst["lost to a power cut, s"] = max(self.worst["lost to a power cut, s"], lost)
        if start >= 0 and end < len(self.readings) and self.readings[start].boot != self.readings[end].boot:
            require("restart" in reasons, f"{name}: a restart is not reported", *gaps)
        elif name in ("count", "inventory") and len(gaps) == 1 and gaps[0]["points"] and start >= 0:
            made = len(missing) / (FLUSH_SIZE if name == "inventory" else 1)
            if end < len(self.readings) and self.excuses.is_undisturbed(start, end):
                require(gaps[0]["points"] == made, f"{name}: {made} were lost", *gaps)

    def _check_inventory(self):
        """A report counts the readings that lead up to its time."""
        reports = [list(rows) for _, rows in groupby(self.entries, lambda row: (row["boot"], row["ticks"]))]
        gaps = [loss for loss in self.losses.values() if loss["signal"] == "inventory"]
        start = -1
        for before, rows in pairwise([[{"id": 0}], *reports]):
            amounts = {row["category"]: row["value"] for row in rows}
            require(len(amounts) == len(rows), "a report is stored twice", *rows)
            boot, ticks = self.boots.get(rows[0]["boot"]), rows[0]["ticks"]
            end = max((each.place for each in self.readings if each.boot == boot and each.ticks <= ticks), default=-1)
            first = end + 1 - int(amounts.pop("Total"))
            require(first > start, "readings are counted twice", *rows)
            between = [gap for gap in gaps if before[0]["id"] < gap["id"] < rows[0]["id"]]
            self._check_gap("inventory", start, first, between)
            self._check_report(amounts, self.readings[first : end + 1])
            start = end
        last_id = reports[-1][0]["id"] if reports else 0
        self._check_gap("inventory", start, len(self.readings), [gap for gap in gaps if gap["id"] > last_id])

    def _check_report(self, amounts, readings):
        true = Counter("(other)" if each.unlabelled else each.values["state"] or "(missing)" for each in readings)
        require(sum(amounts.values()) == len(readings), "categories do not add up to the total", amounts)
        if any(self._is_unnamed(category, readings[-1]) for category in amounts):
            return
        named = amounts.keys() - {"(other)", "(missing)"}
        for category in true.keys() - amounts.keys() if len(named) == MAX_CATEGORIES else ():
            true["(other)"] += true.pop(category)
        require(+Counter(amounts) == true, "a report's counts are wrong", amounts, true)
