"""Finds signals by name or glob, by source, and by a condition on their metadata."""

import ast
from collections.abc import Sequence
from fnmatch import fnmatchcase

from swinggate_common.errors import UserError, suggest
from swinggate_host.model.builder import Builder
from swinggate_host.model.parts import Signal

LONGEST_CONDITION = 500


class Unmatched(UserError):
    """Nothing has this name yet. An action planned later may still produce it."""

    def __init__(self, message: str, wanted: str) -> None:
        super().__init__(message)
        self.wanted = wanted


def find_signal(builder: Builder, name: str, key: str) -> Signal:
    """One signal, by its full name or by a point name that only one asset has."""
    found = [signal for signal in builder.signals if signal.name == name]
    found = found or [signal for signal in builder.signals if signal.point == name and not signal.in_burst]
    if len(found) > 1:
        raise builder.error(key, f"{name!r} could be {' or '.join(repr(signal.name) for signal in found)}. Say which.")
    if not found:
        known = [signal.name if "." in name else signal.point for signal in builder.signals if not signal.hidden]
        raise _unmatched(builder, key, name, "signal", list(dict.fromkeys(known)))
    return found[0]


def select(
    builder: Builder, patterns: Sequence[str] = (), sources: Sequence[str] = (), where: str | None = None
) -> list[Signal]:
    """The signals that pass all three tests, in plan order. Each pattern and source must match something."""
    visible = [signal for signal in builder.signals if not signal.hidden]
    chosen = set(visible)
    if patterns:
        chosen &= {signal for pattern in patterns for signal in _by_name(builder, visible, pattern)}
    if sources:
        chosen &= {signal for source in sources for signal in _by_source(builder, visible, source)}
    if where is not None:
        chosen &= set(_by_condition(builder, visible, where))
    if builder.role != "output":
        chosen = {signal for signal in chosen if not signal.in_burst or _is_named(signal, patterns, sources)}
    if not chosen:
        key = "where" if where is not None else "signals"
        raise Unmatched(f"{builder.where(key)}: no signal matches. Loosen `signals`, `sources` or `where`.", "")
    return [signal for signal in visible if signal in chosen]


def metadata(signal: Signal) -> dict[str, object]:
    own = {"name": signal.name, "signal": signal.name, "asset": signal.asset.name, "point": signal.point}
    return {**signal.meta, **own, "source": signal.source, "unit": signal.unit, "kind": signal.kind}


def _is_named(signal: Signal, patterns: Sequence[str], sources: Sequence[str]) -> bool:
    """Whether its asset or its adapter is spelt out, and not only reached by a glob."""
    asset = signal.asset.name
    return bool(sources) or any(pattern == asset or pattern.startswith(f"{asset}.") for pattern in patterns)


def _by_name(builder: Builder, signals: list[Signal], pattern: str) -> list[Signal]:
    found = [signal for signal in signals if pattern in (signal.name, signal.asset.name)]
    found = found or [signal for signal in signals if fnmatchcase(signal.name, pattern)]
    if not found:
        raise _unmatched(builder, "signals", pattern, "signal", [signal.name for signal in signals])
    return found


def _by_source(builder: Builder, signals: list[Signal], source: str) -> list[Signal]:
    found = [signal for signal in signals if source in (signal.source, signal.asset.source, signal.asset.name)]
    if not found:
        raise _unmatched(builder, "sources", source, "source", list(dict.fromkeys(signal.source for signal in signals)))
    return found


def _by_condition(builder: Builder, signals: list[Signal], condition: str) -> list[Signal]:
    from simpleeval import EvalWithCompoundTypes, NameNotDefined

    if len(condition) > LONGEST_CONDITION:
        raise builder.error("where", f"the longest condition is {LONGEST_CONDITION} characters. Use `signals` too.")
    blank = dict.fromkeys((key for signal in signals for key in metadata(signal)), None)
    found = []
    for signal in signals:
        try:
            # Only an expression will do: simpleeval takes `unit = "V"` for true.
            tree = ast.parse(condition.strip(), mode="eval").body
            evaluator = EvalWithCompoundTypes(functions={}, names=blank | metadata(signal), allowed_attrs={})
            if evaluator.eval(condition, tree):
                found.append(signal)
        except NameNotDefined as error:
            raise _unmatched(builder, "where", error.name, "metadata key", list(blank)) from None
        except TypeError:
            continue  # an ordering test on a key that this signal lacks
        except Exception as error:
            example = 'unit == "V" and phase == "A"'
            raise builder.error("where", f"cannot use {condition!r} ({error}). Write it like: {example}") from None
    return found


def _unmatched(builder: Builder, key: str, wanted: str, what: str, known: list[str]) -> Unmatched:
    return Unmatched(f"{builder.where(key)}: no {what} matches {wanted!r}. {suggest(wanted, known)}", wanted)
