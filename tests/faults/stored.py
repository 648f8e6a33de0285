"""Holds one boot's rows in the views against its samples."""

from collections import Counter
from itertools import chain, groupby, pairwise, takewhile
from math import inf, isclose

from tests.faults.allowances import Allowances
from tests.faults.truth import EPSILON, START_US, Broken, require

CALM_ACCURACY = 0.05  # seconds, on a two-way line with no fault on it or on the host's clock
UNNAMED = "(label "


def flags_of(row):
    return set(row["quality"].split("|")) - {"good"}


def value_of(row):
    return row["value"] if row["text"] is None else row["text"]


def rise_between(start, end, wrap):
    """An angle goes the short way round."""
    return end - start - wrap * round((end - start) / wrap) if wrap else end - start


class StoredBoot:
    """`rows` has each signal's, in order. A report is one row, whose value is its amounts."""

    def __init__(self, truth, boot, stored_id, views, counts, worst):
        self.truth, self.boot, self.id, self.counts, self.worst = truth, boot, stored_id, counts, worst
        self.allowances = Allowances(truth, boot)
        self.losses = {row["id"]: row for row in views["losses"]}
        self.rows = {name: [] for name in boot.tracks}
        for row in views["points"]:
            if row["boot"] == stored_id:
                require(row["signal"] in self.rows, "a boot has a signal that it never made", row)
                self.rows[row["signal"]].append(row)
        for name, track in boot.tracks.items():
            if track.kind == "report":
                self.rows[name] = _reports(name, stored_id, views)

    def check(self):
        for drop in self.boot.drops:
            require(self.allowances.may_drop(drop), "the queue dropped a frame needlessly", drop, self.truth.spells)
        require(self.id or self.allowances.may_be_unheard(), "a boot has left no trace", self.boot)
        for name, track in self.boot.tracks.items():
            self.counts["samples"] += len(track.samples)
            if track.counted is not None:
                _check_counts(track)
            if self.id:
                self._check_signal(track, self.rows[name])

    def _check_signal(self, track, rows):
        start, gaps = -1, []
        for row in rows:
            require(value_of(row) is not None or row["id"] in self.losses, "a gap marker is not in `losses`", row)
        for is_loss, stretch in groupby(rows, lambda row: bool(flags_of(row) & {"lost", "restart"})):
            if is_loss:
                gaps = list(stretch)
            else:
                stretch = list(stretch)
                start, gaps = self._place_stretch(track, start, gaps, stretch, stretch[-1] is rows[-1]), []
        if self.boot.ended < inf:
            require(gaps and "restart" in flags_of(gaps[-1]), f"{track.name}: a restart is not reported", self.boot)
        self._check_gap(track, start, len(track.samples), gaps)

    def _place_stretch(self, track, start, gaps, rows, is_last):
        """Returns the place of its last sample. Where samples repeat, any of them can be its first."""
        verdicts = []
        for first in self._places_of(track, rows[0], start):
            try:
                self._check_gap(track, start, first, gaps)
                last = self._check_stretch(track, first, rows)
                if is_last:
                    self._check_gap(track, last, len(track.samples), [])
                return last
            except Broken as verdict:
                verdicts.append(verdict)
        raise verdicts[0]

    def _check_stretch(self, track, place, rows):
        for before, row in pairwise([None, *rows]):
            if before:
                start, place = place, next(self._places_of(track, row, place))
                if value_of(before) is None or track.kind == "report":
                    self._check_unbroken(track, start, place)
                else:
                    self._check_line(track, before, row, track.samples[start + 1 : place])
            if value_of(row) is not None:
                self._check_point(track, row, track.samples[place])
                self._check_time(before, row)
        return place

    def _places_of(self, track, row, start):
        """Of the later samples that this row can stand for. There is at least one."""
        found = (place for place in range(start + 1, len(track.samples)) if self._stands_for(track, row, place))
        if (first := next(found, None)) is not None:
            return chain([first], found)
        same = [place for place, sample in enumerate(track.samples) if sample.ticks == row.get("ticks")]
        require(same, "a point is at a time when nothing was read", row, track)
        is_repeat = any(self._stands_for(track, row, place) for place in same)
        require(not is_repeat, "a point is stored twice, or out of order", row, track)
        return require(False, "a kept value is wrong", row, track, *(track.samples[place] for place in same))

    def _stands_for(self, track, row, place):
        sample, value = track.samples[place], value_of(row)
        if sample.ticks != row.get("ticks", sample.ticks):
            return False
        if value is None or sample.value is None:
            return value is sample.value and self._has_flags_of(row, sample)
        if track.kind == "report":
            return self._is_unnamed(value) or _same_amounts(value, sample.value)
        if track.kind == "text":
            return value == sample.value or self._is_unnamed([value])
        is_fitted = track.door == "fitted" and not track.step
        return isclose(value, sample.value, abs_tol=(row["deviation"] if is_fitted else 0) + EPSILON * sample.step)

    def _has_flags_of(self, row, sample):
        added = {"bad_time"} if self.allowances.may_lack_sync() else set()
        return sample.flags - {"suspect_time"} <= flags_of(row) <= sample.flags | added | {"suspect_time"}

    def _is_unnamed(self, labels):
        return any(label.startswith(UNNAMED) for label in labels) and self.allowances.may_lack_names()

    def _check_point(self, track, row, sample):
        if track.kind == "report":
            return
        require(self._has_flags_of(row, sample), "a quality is wrong", row, sample)
        require(row["unit"] == track.unit, "a unit is wrong", row, track)
        if track.door in (None, "carried"):
            require(row["deviation"] is None, "a raw value has a deviation", row)
        elif track.kind == "number":
            widest = self.truth.link.most_widening if self.allowances.may_widen(sample.seconds) else 1
            most = max(widest * track.deviation, sample.step)
            require(track.deviation <= row["deviation"] <= most, "the deviation is needlessly wide", row, sample)
            self.counts["widened points"] += row["deviation"] > track.deviation

    def _check_time(self, before, row):
        truth = self.truth
        if before and (ticks := row["ticks"] - before.get("ticks", inf)) > 0:
            # Half a microsecond can pass for none.
            require(row["time_us"] - before["time_us"] >= min(1, ticks - 1), "times do not rise", before, row)
        if row["accuracy"] is None:
            require(self.allowances.may_lack_sync(), "a boot that could have had a clock sync has none", row)
            return
        true_us = START_US + self.boot.seconds_at(row["ticks"]) * 1e6
        error = min(abs(row["time_us"] - true_us - offset) for offset in truth.host_offsets_us) / 1e6
        require(error <= row["accuracy"] + EPSILON or self.allowances.may_be_late(), f"a time is {error} s off", row)
        is_placed = "bad_time" in flags_of(row) or "category" in row
        if len(truth.host_offsets_us) == 1 and truth.link.acks and not is_placed:
            drift = 2 * 200e-6 * (truth.readouts[-1].seconds - self.boot.began)
            require(row["accuracy"] <= 10 + drift, "a time that is not known is not flagged", row)
        if len(truth.host_offsets_us) == 1 and truth.link.acks and not truth.spells and not is_placed:
            require(row["accuracy"] <= CALM_ACCURACY, "a time is needlessly vague", row)
            self.worst["time error with a sound link, s"] = max(self.worst["time error with a sound link, s"], error)

    def _check_unbroken(self, track, start, end):
        """Where there is no line and no loss, only bad samples can go unstored."""
        between = [each for each in track.samples[start + 1 : end] if each.value is not None and not each.is_draft]
        require(not between or track.door == "carried", f"{track.name}: samples have vanished unseen", *between[:3])
        is_after_draft = start >= 0 and track.samples[start].is_draft and end < len(track.samples)
        require(not is_after_draft, f"{track.name}: readings are counted twice", track.samples[start:end])

    def _check_line(self, track, start, end, between):
        if not between or track.door == "carried":
            return
        is_joined = value_of(end) is not None and "suspect_time" not in flags_of(end)
        require(track.door and is_joined, f"{track.name}: samples have vanished unseen", start, end, between[0])
        for sample in between:
            require(sample.value is not None, "a line crosses a bad sample", start, end, sample)
            require(start["ticks"] < sample.ticks < end["ticks"], "a line crosses a step in time", start, end, sample)
            require(sample.flags <= flags_of(start), "a change of quality has vanished", start, end, sample)
            if (track.door == "classic" and not track.step) or sample.ticks - start["ticks"] <= track.min_interval:
                continue
            if track.kind != "number":
                is_held = sample.value == value_of(start) or self._is_unnamed([str(value_of(start))])
                require(is_held, "a change of label has vanished", start, end, sample)
                continue
            share = 0 if track.step else (sample.ticks - start["ticks"]) / (end["ticks"] - start["ticks"])
            drawn = start["value"] + share * rise_between(start["value"], end["value"], track.wrap)
            rounding = sample.step / 2 if track.rounded and track.door != "classic" else 0
            error = (abs(rise_between(drawn, sample.value, track.wrap)) + rounding) / end["deviation"]
            require(
                error <= 1 + EPSILON, f"a sample is {error:.3f} deviations from its line", start, end, sample, track
            )
            self.worst["error, in deviations"] = max(self.worst["error, in deviations"], error)

    def _check_gap(self, track, start, end, markers):
        """`start` and `end` are the places of the samples on either side, which are stored."""
        if not markers:
            return self._check_unbroken(track, start, end)
        samples, gaps = track.samples, [self.losses[marker["id"]] for marker in markers]
        after = samples[start].seconds if start >= 0 else self.boot.began
        before = samples[end].seconds if end < len(samples) else inf
        reasons = {reason for gap in gaps for reason in gap["reason"].split("|")}
        allowed = self.allowances.losses(track)
        windows = [window for window in allowed if window[0] in reasons and after <= window[2] and window[1] <= before]
        require(reasons == {reason for reason, _, _ in windows}, "a gap has no cause", *gaps, allowed, (after, before))
        missing = samples[start + 1 : end]
        made = [sample for sample in missing if not sample.is_draft]
        is_last = end == len(samples)  # or else a whole report has outdated each draft
        drafts = list(takewhile(lambda sample: sample.is_draft and is_last, reversed(missing)))
        for sample in made + drafts:
            if sample.value is not None and track.door != "carried":
                is_covered = any(first <= sample.seconds <= last for _, first, last in windows)
                require(is_covered, "a gap is wider than its cause", sample, track, windows, *gaps)
                if reasons == {"restart"} and not self.truth.spells:
                    lost = self.boot.ended - sample.seconds
                    self.worst["lost to a power cut, s"] = max(self.worst["lost to a power cut, s"], lost)
        counted = sum(gap["points"] or 0 for gap in gaps)
        if not track.door and "restart" not in reasons:
            require(counted == len(made), f"{len(made)} points were lost", *gaps, track)
        require(counted <= len(made) + 1, "more points are called lost than were made", *gaps, track)


def _reports(name, stored_id, views):
    """Only `losses` has an inventory's gaps, and it does not say of which boot."""
    entries = [row for row in views["inventory"] if row["asset"] == name]
    reports = []
    for row in entries:
        if row["category"] == "Total":
            reports.append(row | {"value": {}, "text": None})
        require(reports and row["category"] not in reports[-1]["value"], "a report is not whole", row)
        reports[-1]["value"][row["category"]] = row["value"]
    for loss in views["losses"]:
        if loss["signal"] == name:
            cause = loss["reason"] if loss["reason"] in ("restart", "stopped") else "lost"
            reports.append({"id": loss["id"], "value": None, "text": None, "quality": f"bad|{cause}"})
    boots = [row["id"] for row in views["boots"]]
    own = []
    for row in sorted(reports, key=lambda row: row["id"]):
        own += [row] if boots[0] == stored_id else []
        boots = boots[1:] if row["quality"] == "bad|restart" else boots
    return own


def _same_amounts(stored, true):
    return stored.keys() == true.keys() and all(isclose(stored[name], true[name]) for name in true)


def _check_counts(track):
    """Each report that the board made counts the readings since the one before."""
    readings = track.counted
    for report in track.samples:
        if report.value is None or report.is_draft:
            continue
        amounts = dict(report.value)
        total = round(amounts.pop("Total"))
        true, readings = Counter(readings[:total]), readings[total:]
        require(true.total() == total, "readings are counted twice", report)
        if len(amounts.keys() - {"(other)", "(missing)"}) == track.most_categories:
            for category in true.keys() - amounts.keys() - {"(other)"}:
                true["(other)"] += true.pop(category)
        scale = 100 / total if track.in_percent and total else 1
        errors = [abs(amounts.get(name, 0) - true[name] * scale) for name in amounts.keys() | true.keys()]
        require(track.most_categories < 0 or max(errors, default=0) < 0.006, "a report is wrong", report, true)
