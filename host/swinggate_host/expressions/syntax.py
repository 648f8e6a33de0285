"""Reads an expression into a tree that holds only allowed forms.

In the tree a number is a Fraction, and a signal is one `Name`, with any dots and spaces in it.
"""

import ast
import keyword
import re
import warnings
from fractions import Fraction
from typing import Any

from swinggate_common.errors import suggest
from swinggate_common.units import parse_number

LONGEST = 2000  # characters
DEEPEST = 40
MANY = 64
LONGEST_CHAIN = 4
PI = Fraction("3.14159265358979323846")

# The least and the most arguments of each function.
FUNCTIONS = {
    **dict.fromkeys(["abs", "floor", "ceil", "trunc", "int", "frac", "sgn", "deg2rad", "rad2deg"], (1, 1)),
    **dict.fromkeys(["sqrt", "exp", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan"], (1, 1)),
    **dict.fromkeys(["round", "log"], (1, 2)),
    **dict.fromkeys(["roundn", "pow", "root", "logn", "atan2"], (2, 2)),
    **dict.fromkeys(["if", "clamp", "inrange"], (3, 3)),
    **dict.fromkeys(["min", "max", "sum", "avg", "hypot"], (1, MANY)),
}
_CONSTANTS = {"true": True, "false": False, "pi": PI}
_KEYWORDS = ("and", "or", "not", "if", "else", "in")
_REWRITTEN = {"^": "**", "=": "==", "<>": "!="}
_HINTS = {
    "&&": "Write `and`.",
    "||": "Write `or`.",
    "!": "Write `not`.",
    "?": "Write `if(c, a, b)`.",
    ".": "A value has no attributes; write a signal as `point` or `asset.point`.",
    "`": "Close the name with another backtick.",
    '"': "Close the text with another quote.",
    "'": "Close the text with another quote.",
}
_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>0[xX][0-9a-fA-F]+|0[bB][01]+|(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d{1,9})?)
      | (?P<name>[^\W\d]\w*(?:\.\w+)*)
      | `(?P<quoted>[^`]+)`
      | (?P<text>"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')
      | (?P<operator>\*\*|//|<<|>>|<>|[<>=!]=|&(?!&)|\|(?!\|)|[-+*/%^<>=(),\[\]])
      | (?P<stray>&&|\|\||\S)
    )""",
    re.VERBOSE,
)


class Refusal(Exception):
    """What is wrong with an expression, and the remedy."""


def constant(value: Any) -> ast.Constant:
    return ast.Constant(value)


def call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(function), list(arguments), [])


def read(text: str) -> ast.expr:
    if len(text) > LONGEST:
        raise Refusal(f"the longest expression is {LONGEST} characters. Compute parts of it as points of their own.")
    source, leaves = _rewrite(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise _too_deep() from None
        raise Refusal(
            f"cannot read {text!r}. Write it like `rpm > 1200 and load < 0.5`, with every operator and bracket, and "
            "put a name that has spaces or signs between backticks."
        ) from None
    _refuse_bits_as_logic(tree, source)
    return _checked(tree, leaves, 0)


def names_in(node: ast.AST) -> list[str]:
    """In the order written, each once."""
    if isinstance(node, ast.Name):
        return [node.id]
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return list(dict.fromkeys(name for child in children for name in names_in(child)))


def _rewrite(text: str) -> tuple[str, dict[str, ast.expr]]:
    """Python source with a placeholder for each name and literal, so that Python's parser sees no user's text."""
    tokens = [(match.lastgroup or "", match[match.lastgroup or 0]) for match in _TOKEN.finditer(text.rstrip())]
    words: list[str] = []
    leaves: dict[str, ast.expr] = {}
    for (kind, token), (_, following) in zip(tokens, [*tokens[1:], ("", "")], strict=False):
        after_value = bool(words) and (words[-1] in leaves or words[-1] in ")]")
        is_if_call = token.lower() == "if" and following == "(" and not after_value
        if kind == "stray":
            hint = _HINTS.get(token, "If it is part of a name, put the name between backticks.")
            raise Refusal(f"{token!r} is not allowed here. {hint}")
        if kind == "operator":
            words.append(_REWRITTEN.get(token, token))
        elif kind == "name" and token.lower() in _KEYWORDS and not is_if_call:
            words.append(token.lower())
        else:
            words.append(f"_{len(leaves)}")
            leaves[words[-1]] = ast.Name("if") if is_if_call else _leaf(kind, token, after_value)
    return " ".join(words), leaves


def _leaf(kind: str, token: str, after_value: bool) -> ast.expr:
    if kind == "number":
        try:
            return constant(parse_number(int(token, 0) if token[:2].lower() in ("0x", "0b") else token))
        except ValueError as error:
            raise Refusal(f"{error}.") from None
    if kind == "text":
        return constant(re.sub(r"\\([\\'\"])", r"\1", token[1:-1]))
    if kind == "name":
        if token.lower() in _CONSTANTS:
            return constant(_CONSTANTS[token.lower()])
        if after_value and token.lower() in ("xor", "xnor", "nand", "nor"):
            raise Refusal(f"`{token}` is not an operator here. Use `and`, `or` and `not`, or `!=` between conditions.")
        if keyword.iskeyword(token) or token.startswith("__") or "._" in token:
            raise Refusal(f"`{token}` is not allowed. If it is a signal's name, put it between backticks.")
    return ast.Name(token)


def _refuse_bits_as_logic(tree: ast.expr, source: str) -> None:
    """`a > 1 & b < 2` is a chain round `1 & b`, which nobody means without brackets."""
    middles = [each for node in ast.walk(tree) if isinstance(node, ast.Compare) for each in node.comparators[:-1]]
    for middle in middles:
        is_bits = isinstance(middle, ast.BinOp) and isinstance(middle.op, ast.BitAnd | ast.BitOr)
        if is_bits and not source[: middle.col_offset].endswith("( "):
            raise Refusal("`&` and `|` work on bits, before any comparison. Join conditions with `and` or `or`.")


def _too_deep() -> Refusal:
    return Refusal(f"it nests more than {DEEPEST} deep. Use `sum(...)`, or compute parts as points of their own.")


def _checked(node: ast.expr, leaves: dict[str, ast.expr], depth: int) -> ast.expr:
    if depth > DEEPEST:
        raise _too_deep()

    def check(child: ast.expr) -> ast.expr:
        return _checked(child, leaves, depth + 1)

    match node:
        case ast.Name(id=placeholder):
            return leaves[placeholder]
        case ast.BinOp(left, operator, right):
            return ast.BinOp(check(left), operator, check(right))
        case ast.UnaryOp(sign, operand):
            return ast.UnaryOp(sign, check(operand))
        case ast.BoolOp(joiner, values) if len(values) <= MANY:
            return ast.BoolOp(joiner, [check(value) for value in values])
        case ast.IfExp(test, body, otherwise):
            return ast.IfExp(check(test), check(body), check(otherwise))
        case ast.Compare(left, [ast.In() | ast.NotIn() as test], [ast.Tuple(items) | ast.List(items)]) if items:
            return ast.Compare(check(left), [test], [ast.Tuple([check(item) for item in items])])
        case ast.Compare(left, tests, others) if not any(isinstance(test, ast.In | ast.NotIn) for test in tests):
            if len(tests) > LONGEST_CHAIN:
                raise Refusal(f"a chain can have {LONGEST_CHAIN} comparisons at most. Join them with `and`.")
            return ast.Compare(check(left), tests, [check(other) for other in others])
        case ast.Call(ast.Name(id=placeholder), arguments, []) if isinstance(name := leaves[placeholder], ast.Name):
            return _checked_call(name.id, [check(argument) for argument in arguments])
    raise Refusal(
        "only numbers, texts, signals, operators and functions are allowed, and a list only as in `x in (1, 2)`. "
        "Write a decimal with a point, and put a name that has brackets between backticks."
    )


def _checked_call(written: str, arguments: list[ast.expr]) -> ast.expr:
    name = written.lower()
    if name not in FUNCTIONS:
        raise Refusal(f"there is no function {written!r}. {suggest(name, FUNCTIONS)}")
    least, most = FUNCTIONS[name]
    if not least <= len(arguments) <= most:
        wanted = str(least) if least == most else f"{least} to {most}"
        raise Refusal(f"`{name}` takes {wanted} argument{'s' * (most > 1)}, not {len(arguments)}.")
    return ast.IfExp(*arguments) if name == "if" else call(name, *arguments)
