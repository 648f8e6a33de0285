"""The two kinds of failure that the command line reports without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A mistake that the user can mend. The message names the file, line or key, and the remedy."""


class Failure(Exception):
    """Something outside the user's input went wrong: a port, a disk, a server."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence to put after "unknown name": the near match, or else the first few choices."""
    choices = list(known)
    folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[near[0]]!r}?"
    more = ", …" if len(choices) > 12 else ""
    return f"Choose from: {', '.join(map(repr, choices[:12]))}{more}." if choices else "There are none to choose from."
