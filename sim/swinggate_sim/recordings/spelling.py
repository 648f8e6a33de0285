"""How files spell times, numbers and column names."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"(?P<H>\d\d?)[:.](?P<M>\d\d)(?:[:.](?P<S>\d\d?)(?P<f>[.,:]\d+)?)?(?:\s*(?P<p>[ap]m))?"
_ZONE = r"(?:\s*(?P<zone>Z|(?:UTC|GMT)?\s?[+-]\d\d?(?::?\d\d)?(?: [A-Z]{3,4})?|[A-Z]{3,4}))?"
_WEEKDAY = r"(?:(?P<A>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*),?\s+)?"
_DATES = (
    r"(?P<Y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
    r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<Y>\d{4}|\d\d)",
    rf"(?P<d>\d\d?)\.?[-/ ]?(?P<B>{_MONTH})\.?[-/, ]*(?P<Y>\d{{4}}|\d\d)",
    rf"(?P<B>{_MONTH})\.?[-/ ]+(?P<d>\d\d?)[-/, ]+(?P<Y>\d{{4}}|\d\d)",
    rf"(?P<Y>\d{{4}})[-/ ](?P<B>{_MONTH})[-/ ](?P<d>\d\d?)",
)
# A group is named after its strptime code.
_STAMPS = [
    *(rf"{_WEEKDAY}{date}(?:(?:[T_-]|(?<! \d\d):|,?\s+){_CLOCK}{_ZONE})?" for date in _DATES),
    rf"{_WEEKDAY}(?P<B>{_MONTH})\s+(?P<d>\d\d?)\s+{_CLOCK}{_ZONE}\s+(?P<Y>\d{{4}})",
    rf"(?P<Y>(?:19|20)\d\d)(?P<m>[01]\d)(?P<d>[0-3]\d)[T_ ]?(?P<H>\d\d):?(?P<M>\d\d):?(?P<S>\d\d)?(?P<f>\.\d+)?{_ZONE}",
    r"(?P<Y>(?:19|20)\d\d)(?P<m>[01]\d)(?P<d>[0-3]\d)",
]
TIME_OF_DAY = r"(?i)^([0-9]{1,6}):([0-5][0-9])(?::([0-5]?[0-9](?:[.,][0-9]+)?))?\s*([ap]m)?$"
NUMBER = r"[-+−]?(?:(?:\d+|\d{1,3}(?:[.,'’ \xa0\u202f]\d{3})+)(?:[.,]\d+|\.)?|[.,]\d+)(?:[eE][-+]?\d+)?"

# AM and PM, as computers set to other languages write them. East Asian ones stand before the time of day.
HALVES_OF_DAY = {
    "AM": r"a\. ?m\.?|dop\.|vorm\.|de\.|π\.?μ\.?|上午|午前|오전",
    "PM": r"p\. ?m\.?|odp\.|nachm\.|du\.|μ\.?μ\.?|下午|午後|오후",
}
ANY_HALF_OF_DAY = "(?i)" + "|".join(HALVES_OF_DAY.values())

_TIME_WORDS = (
    "t|ts|time|times|timestamp|stamp|date|datetime|epoch|unix|unixtime|utc|elapsed|uptime|millis|micros|seconds|secs?|ms"
    "|zeit|uhrzeit|zeitstempel|datum|fecha|hora|heure|temps|tiempo|tijd|horodatage"
)
_TRAILING_UNIT = re.compile(r"(.*?\S)[\s,]*(?:\(([^()]*)\)|\[([^\[\]]*)\])")

Shape = Literal["stamp", "date", "clock", "number", "text", "blank"]


def match_stamp(text: str) -> re.Match[str] | None:
    return next(filter(None, (re.fullmatch(pattern, text, re.IGNORECASE) for pattern in _STAMPS)), None)


def shape(text: str) -> Shape:
    if not text:
        return "blank"
    if len(text) > 64 or not re.search("[0-9]", text):
        return "text"
    if re.fullmatch(NUMBER, text):
        return "number"
    text = " ".join(re.sub(ANY_HALF_OF_DAY, "", text).split())
    if re.match(TIME_OF_DAY, text):
        return "clock"
    if stamp := match_stamp(text):
        return "stamp" if stamp.groupdict().get("H") else "date"
    return "text"


def fold(name: str) -> str:
    """A name without what people do not see in it: letter case, stray spaces, the encoding of accents."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)))


def names_time(name: str) -> bool:
    return any(re.fullmatch(_TIME_WORDS, word) for word in words(name))


def split_unit(name: str) -> tuple[str, str]:
    """`Flow (l/s)` as `Flow` and `l/s`."""
    if logger := re.fullmatch(r"([^,]*?)(?:, (.*?))? \(LGR S/N.*\)", name):  # HOBOware
        return logger[1], logger[2] or ""
    if len(name) < 200 and (match := _TRAILING_UNIT.fullmatch(name)):
        return match[1], (match[2] or match[3] or "").strip()
    return name, ""


def find_name(wanted: str | int, names: Sequence[str]) -> list[int]:
    """The indexes of the names that fit best: exactly, else loosely, else without a unit, else without an asset."""
    if isinstance(wanted, int):
        return []
    loose = fold(wanted)
    return (
        [index for index, name in enumerate(names) if name == wanted]
        or [index for index, name in enumerate(names) if fold(name) == loose]
        or [index for index, name in enumerate(names) if fold(split_unit(name)[0]) == loose]
        or [index for index, name in enumerate(names) if fold(name).endswith(f".{loose}") and not loose.isdecimal()]
    )
