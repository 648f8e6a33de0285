"""What kind of values a column holds, and its cells as arrays."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from .model import ABSENT, BAD, GOOD, Cells, Kind
from .spelling import NUMBER
from .table import CellError, as_text

# What loggers, historians and spreadsheets write in place of a value. It says nothing about a column's kind.
_NO_VALUE = re.compile(
    r"(?i)[-+]?(nan|inf|infinity)|n/?a|null|none|-+|\?+|#.*[!?]|#n/a|bad.*|unavailable|err(or)?|no data|i/o timeout"
    r"|comm fail|scan off|pt created|intf shut|calc failed|not connect(ed)?|(over|under) ?range"
)
_BOOLEANS = {"true": 1.0, "false": 0.0, "wahr": 1.0, "falsch": 0.0, "vrai": 1.0, "faux": 0.0}
_PREFIXES = {"": 0, "n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3, "c": -2, "h": 2, "k": 3, "K": 3, "M": 6, "G": 9}
_JOINED_UNIT = (
    "[nuµμmchkKMG]?(?:W|Wh|VA|V|Hz|Pa|bar|g|m|s|l|L)|[uµμmk]A|(?<=[.,]\\d)A|(?<=[.,]\\d\\d)A|ppm|rpm|psi|dBm?"
)
_WITH_UNIT = re.compile(rf"{NUMBER}(\s[^\d\s]\S{{0,6}}|[%°].?|{_JOINED_UNIT})")
_NUMBER = re.compile(NUMBER)
_ODD_GROUP_MARK = re.compile("[\xa0\u202f’]")
_BOOKKEEPERS_MINUS = re.compile(r"^\(([\d.,]+)\)$|^([\d.,]+)-$")
_EITHER = re.compile(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")  # a decimal mark, or one between thousands
_SHOWS = {
    "comma": re.compile(r"[-+]?((\d*|[\d.' ]+),\d+([eE].*)?|\d+(\.\d{3}){2,})$"),
    "point": re.compile(r"[-+]?((\d*|[\d,' ]+)\.\d+([eE].*)?|\d+(,\d{3}){2,})$"),
}
_DISTINCT_SEEN = 100


@dataclass
class CellReader:
    """Learns about one column from `observe`, then reads it."""

    decimal: str | None = None
    missing: Sequence[str] = ()  # what the file writes for a bad sample
    stated_unit: str = ""  # in the heading
    unit: str = ""  # written in the cells, where it may have other prefixes
    _numbers: set[str] = field(default_factory=set)
    _labels: set[str] = field(default_factory=set)
    _lead: int = 0  # plain numbers over other filled cells
    _has_nan: bool = False

    def observe(self, cells: pl.Series) -> None:
        texts = as_text(cells).drop_nulls()
        plain = texts.cast(pl.Float64, strict=False)
        self._has_nan |= plain.is_nan().any()
        self._lead += int(plain.is_finite().sum()) - plain.null_count()
        for text in texts.unique(maintain_order=True).head(_DISTINCT_SEEN).to_list():
            if text in self.missing:
                self._has_nan |= bool(_NUMBER.fullmatch(text))
            elif _NUMBER.fullmatch(unsigned := _BOOKKEEPERS_MINUS.sub(lambda found: found[1] or found[2], text)):
                self._numbers.add(unsigned)
            elif not _NO_VALUE.fullmatch(text):
                self._labels.add(text)
        if self.decimal is None and self._numbers and all(map(_is_list, self._numbers)):
            self._labels, self._numbers = self._labels | self._numbers, set()
        measures = {label: match[1] for label in self._labels if (match := _WITH_UNIT.fullmatch(label))}
        mostly = len(measures) > 2 * (len(self._labels) - len(measures))
        self.unit = self._common_unit({unit.strip() for unit in measures.values()}) if mostly else ""
        bare = [label.removesuffix(unit) for label, unit in measures.items() if self.unit]
        self.decimal = self.decimal or _decimal_shown([*self._numbers, *bare])

    def _common_unit(self, units: set[str]) -> str:
        """The one that all can be given in. Among bare numbers, a lone `1.2 kW` says nothing of their unit."""
        if self._lead > 0 and not self.stated_unit and any(len(unit) > 1 and unit[0] in "kKMGm" for unit in units):
            return ""
        choices = [self.stated_unit, *sorted(units, key=lambda unit: (len(unit), unit))]
        return next((choice for choice in choices if choice and units <= _with_prefixes(choice).keys()), "")

    @property
    def settled(self) -> bool:
        """One word over and over may be a fault that clears later in the file."""
        return bool(self._numbers) or len(self._labels) > 1

    @property
    def kind(self) -> Kind:
        if self._labels and all(label.lower() in _BOOLEANS for label in self._labels) and self._numbers <= {"0", "1"}:
            return "boolean"
        if not self._labels:
            return "number" if self._numbers or self._has_nan else "text"
        return "number" if self.unit or self._lead > 0 or len(self._numbers) >= len(self._labels) else "text"

    @property
    def has_words(self) -> bool:
        return self.kind == "number" and bool(self._labels) and not self.unit

    def read(self, cells: pl.Series, kind: Kind, likely_decimal: str | None) -> Cells:
        if kind == "text":
            return self._without_missing(_read_labels(cells), cells)
        if "boolean" in (kind, self.kind):
            cells = as_text(cells)
            words = {**_BOOLEANS, "1": 1.0, "0": 0.0}
            numbers = cells.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Float64)
        else:
            cells, numbers = self.numbers(cells, pl.Float64(), likely_decimal)
        values = numbers.to_numpy(writable=True)
        state = np.zeros(len(values), np.uint8)
        if (missing := ~np.isfinite(values)).any():
            values[missing] = 0
            state[missing] = BAD
            state[cells.is_null().to_numpy()] = ABSENT
        return self._without_missing(Cells(values, state), cells)

    def _without_missing(self, read: Cells, cells: pl.Series) -> Cells:
        """`-200` also stands for `-200.0`."""
        if self.missing:
            marked = as_text(cells).is_in(self.missing).fill_null(False).to_numpy()
            if read.values.dtype == np.float64:
                numbers = pl.Series(self.missing).str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
                marked = marked | (np.isin(read.values, numbers.to_numpy()) & (read.state == GOOD))
            read.values[marked], read.state[marked] = 0, BAD
        return read

    def numbers(self, cells: pl.Series, dtype: pl.DataType, likely_decimal: str | None) -> tuple[pl.Series, pl.Series]:
        """The cells, null where blank, and their numbers, null where there is none."""
        plain = cells
        if comma := self.decimal == "comma" and cells.dtype == pl.String:
            # A point may group thousands here, so such a cell is spoilt for the quick reading.
            plain = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        numbers = plain.cast(dtype, strict=False)
        if numbers.null_count() == cells.null_count():
            return cells, numbers
        cells = as_text(cells)
        plain = plain.cast(pl.String).str.strip_chars() if comma else cells.clone()
        odd = (plain.cast(dtype, strict=False).is_null() & cells.is_not_null()).arg_true()
        try:
            plain = plain.scatter(odd, self._respell(cells.gather(odd), likely_decimal))
        except CellError as error:
            raise CellError(odd[error.row], str(error)) from None
        return cells, plain.cast(dtype, strict=False)

    def _respell(self, texts: pl.Series, likely_decimal: str | None) -> pl.Series:
        """Numbers as people write them (`1.234,5`, `1 234.5`, `12 %`, a typographic minus), in the plain spelling."""
        powers = None
        if self.unit:
            units = texts.str.extract(r"^.*?\d\.?(?:[eE][-+]?\d+)?\s*([^\d\s.,'’]\S*)$")
            powers = units.replace_strict(_with_prefixes(self.unit), default=None, return_dtype=pl.Int8)
            texts = texts.str.strip_suffix(units.set(powers.is_null(), None).fill_null(""))
        texts = texts.str.normalize("NFKC").str.strip_chars()
        texts = texts.str.replace_many(["−", "’"], ["-", "'"]).str.replace(_BOOKKEEPERS_MINUS.pattern, "-$1$2")
        either = texts.str.contains(_EITHER.pattern)
        if self.decimal is None and either.any():
            self.decimal = _decimal_shown(texts.drop_nulls().unique().to_list()) or likely_decimal
            if self.decimal is None:
                row = either.arg_true()[0]
                raise CellError(
                    row,
                    f"the comma in {texts[row]!r} may mark decimals or thousands. "
                    "Name the decimal mark: --decimal comma or --decimal point.",
                )
        readings = {}
        for mark, decimal, group in (("point", ".", ","), ("comma", ",", ".")):
            fits = texts.str.contains(
                rf"^[-+]?(\d*|[1-9]\d{{0,2}}([{group}' ]\d{{3}})+)([{decimal}]\d*)?([eE][-+]?\d+)?$"
            )
            plain = texts.str.replace_many([group, "'", " ", decimal], ["", "", "", "."])
            readings[mark] = plain.set(~fits.fill_null(False), None)
        plain = readings.pop(self.decimal or "point").fill_null(readings.popitem()[1])
        if powers is None or not powers.fill_null(0).abs().max():
            return plain
        return (plain + "e" + powers.replace(0, None).cast(pl.String)).fill_null(plain)  # exact, as a product is not


def flag_stand_ins(cells: Cells) -> Cells:
    """For numbers that were read as labels: `NaN`, `Bad` and their like are still bad samples."""
    stands_in = pl.Series([*cells.texts, ""]).str.contains(f"^(?:{_NO_VALUE.pattern})$").to_numpy()
    state = np.where(stands_in[cells.values] & (cells.state == GOOD), BAD, cells.state).astype(np.uint8)
    return Cells(cells.values, state, cells.texts)


def _with_prefixes(unit: str) -> dict[str, int]:
    """The unit with each SI prefix, and the power of ten that gives this one. A squared unit has only itself."""
    if re.search("[23²³]", unit.partition("/")[0]):
        return {unit: 0}
    own, base = (_PREFIXES[unit[0]], unit[1:]) if unit[0] in _PREFIXES and unit[1:2].isalpha() else (0, unit)
    return {prefix + base: power - own for prefix, power in _PREFIXES.items()}


def _is_list(text: str) -> bool:
    """`101,102,101` has parts that are alike. A number's thousands seldom do, and never in every row."""
    parts = [int(part) for part in text.split(",")] if re.fullmatch(r"\d{3}(,\d{3}){2,}", text) else []
    return bool(parts) and max(parts) < 2 * min(parts)


def _decimal_shown(texts: list[str]) -> str | None:
    telling = [_ODD_GROUP_MARK.sub(" ", text) for text in texts if not _EITHER.match(text)]
    votes = {mark: sum(bool(pattern.match(text)) for text in telling) for mark, pattern in _SHOWS.items()}
    return max(votes, key=lambda mark: votes[mark]) if any(votes.values()) else None


def _read_labels(cells: pl.Series) -> Cells:
    cells = cells.cast(pl.String)
    spellings = cells.drop_nulls().unique(maintain_order=True)
    labels = [unicodedata.normalize("NFC", label or "") for label in as_text(spellings).to_list()]
    index_of = {label: index for index, label in enumerate(dict.fromkeys(filter(None, labels)))}
    codes = cells.cast(pl.Enum(spellings)).to_physical().cast(pl.Int32).fill_null(len(labels)).to_numpy()
    indexes = np.array([*(index_of.get(label, -1) for label in labels), -1], np.int32)[codes]
    return Cells(np.maximum(indexes, 0), np.where(indexes < 0, ABSENT, GOOD).astype(np.uint8), list(index_of))
