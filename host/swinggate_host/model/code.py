"""Writes the plan's Python. Every value goes through `repr`, so a user's text can only ever be a literal."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Name:
    """A variable of the plan, or a path from one. Never made from a user's text."""

    text: str


@dataclass(frozen=True)
class Words:
    """An `array("i")`."""

    values: Sequence[int]


class Call:
    """A call of a firmware class or function, given by its dotted path."""

    def __init__(self, target: str, *arguments: object) -> None:
        self.module, _, self.name = target.rpartition(".")
        self.arguments = arguments


@dataclass(frozen=True)
class Early:
    """Made once, and before all else, while the heap is in one piece: a large buffer, say. The largest comes first."""

    call: Call
    size: int


HARDWARE = Name("hardware")


class Writer:
    def __init__(self) -> None:
        self.imports: dict[tuple[str, str], str] = {}
        self.early: dict[Early, tuple[str, str]] = {}  # its variable, and its call

    def render(self, value: object) -> str:
        """A value is a literal, a list or tuple of values, one of the classes above, or has a `variable`."""
        match value:
            case Name():
                return value.text
            case Words():
                return self.render(Call("array.array", "i", [int(word) for word in value.values]))
            case Call():
                is_taken = value.name in self.imports.values()
                alias = f"{value.name}_{len(self.imports)}" if is_taken else value.name  # a board keeps every name
                alias = self.imports.setdefault((value.module, value.name), alias)
                return f"{alias}({', '.join(map(self.render, value.arguments))})"
            case Early():
                call = self.render(value.call)
                return self.early.setdefault(value, (f"early_{len(self.early)}", call))[0]
            case list():
                return f"[{', '.join(map(self.render, value))}]"
            case tuple():
                return f"({''.join(f'{self.render(item)}, ' for item in value)})"
            case dict():
                return f"{{{', '.join(f'{self.render(key)}: {self.render(item)}' for key, item in value.items())}}}"
            case None | bool() | int() | float() | str() | bytes():
                return repr(value)
        return self.render(value.variable)  # type: ignore[attr-defined]

    def early_lines(self) -> list[str]:
        return ["    {} = {}".format(*self.early[each]) for each in sorted(self.early, key=lambda each: -each.size)]

    def import_lines(self) -> list[str]:
        return [f"from {module} import {name} as {alias}" for (module, name), alias in self.imports.items()]
