"""Turns an expression's tree into statements."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

from swinggate.core.labels import LONGEST_LABEL
from swinggate.quality import OVER_RANGE, UNDER_RANGE
from swinggate_host.expressions.code import ALWAYS, FAILED, NEVER, Code, Int, negation
from swinggate_host.expressions.functions import Functions
from swinggate_host.expressions.number import Number, fixed
from swinggate_host.expressions.syntax import Refusal
from swinggate_host.model.parts import LOWEST, LabelTable, Signal


@dataclass(frozen=True)
class TextValue:
    """A text point's value."""

    index: Int
    table: LabelTable


@dataclass(frozen=True)
class Root:
    """A square root that is not yet taken: comparing it with a constant, or storing it, can be done exactly."""

    square: Number


Value = Number | Root | TextValue | str


class Translator:
    def __init__(self, code: Code, operands: Mapping[str, Signal]) -> None:
        self.code = code
        self.maths = Functions(code)
        loaded = {signal.at: signal for signal in operands.values()}
        values = {at: self._load(signal) for at, signal in loaded.items()}
        self.operands = {name: values[signal.at] for name, signal in operands.items()}

    def _load(self, signal: Signal) -> Value:
        stored = self.code.load(signal)
        if signal.table:
            return TextValue(stored, signal.table)
        term = (replace(stored, loaded=True, unsigned=signal.bias == -LOWEST),)
        return Number({term: signal.resolution}, signal.bias * signal.resolution, boolean=signal.kind == "boolean")

    def outcomes(self, node: ast.expr, take: Callable[[Value], None]) -> None:
        """Hands over the value of each branch inside that branch, so that they need no common form."""
        if isinstance(node, ast.IfExp):
            condition = self._truth(node.test)
            with self.code.aside() as then:
                self.outcomes(node.body, take)
            with self.code.aside() as otherwise:
                self.outcomes(node.orelse, take)
            self.code.branch(condition, then, otherwise)
        else:
            take(self._value(node))

    def store(self, target: Signal, value: Value) -> None:
        code = self.code
        if isinstance(value, str) and target.table:
            stored = code.literal(index_in(target.table, value))
        elif isinstance(value, TextValue) and value.table is target.table:
            stored = value.index
        elif isinstance(value, str | TextValue):
            raise Refusal("it gives text where a number is needed. Compare the text, as in `state == 'on'`.")
        else:
            if isinstance(value, Root):
                steps = self.maths.nearest_root(value.square.times(target.resolution**-2))
            else:
                steps = self.maths.floor(value.times(1 / target.resolution), to_nearest=True)
            steps = self.maths.subtract(steps, fixed(target.bias))
            low, high = target.reach
            if steps.is_constant and not low <= steps.constant <= high:
                code.fail_if(ALWAYS, FAILED | (OVER_RANGE if steps.constant > high else UNDER_RANGE))
                return
            stored = self.maths.integer(steps)
            code.fail_if(code.at_most(stored, low - 1), FAILED | UNDER_RANGE)
            code.fail_if(code.at_least(stored, high + 1), FAILED | OVER_RANGE)
        code.store(target, stored)

    def _value(self, node: ast.expr) -> Value:
        maths = self.maths
        match node:
            case ast.Name(id=name):
                return self.operands[name]
            case ast.Constant(value=str(text)):
                return text
            case ast.Constant(value=value):
                return Number(constant=Fraction(value), boolean=isinstance(value, bool))  # type: ignore[arg-type]
            case ast.BinOp(left, operator, right):
                return self._operate(operator, self._value(left), self._value(right))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return self._number(operand).times(-1 if isinstance(sign, ast.USub) else 1)
            case ast.IfExp(test, body, otherwise):
                return maths.choose(self._truth(test), partial(self._number, body), partial(self._number, otherwise))
            case ast.BoolOp(joiner, [first, *rest]):
                return self._either(isinstance(joiner, ast.And), first, rest)
            case ast.Call(ast.Name(id="sqrt" | "hypot" as name), arguments):
                return Root(maths.under_root(name, [self._number(each) for each in arguments]))
            case ast.Call(ast.Name(id=name), arguments) if name != "inrange":
                return maths.apply(name, [self._number(each) for each in arguments])
        return maths.indicator(self._truth(node))

    def _operate(self, operator: ast.operator, left: Value, right: Value) -> Value:
        if isinstance(operator, ast.Mult) and isinstance(right, Root):
            left, right = right, left
        # A positive constant moves under the root, which then stays exact.
        if isinstance(left, Root) and isinstance(right, Number) and right.is_constant and right.constant > 0:
            if isinstance(operator, ast.Mult | ast.Div):
                return Root(left.square.times(right.constant ** (2 if isinstance(operator, ast.Mult) else -2)))
        return self.maths.operate(operator, self._as_number(left), self._as_number(right))

    def _number(self, node: ast.expr) -> Number:
        return self._as_number(self._value(node))

    def _as_number(self, value: Value) -> Number:
        if isinstance(value, str | TextValue):
            raise Refusal("text can only be tested with `==`, `!=` or `in`, or be the result. Write `state == 'on'`.")
        return self.maths.apply("sqrt", [value.square]) if isinstance(value, Root) else value

    def _either(self, needs_all: bool, first: ast.expr, rest: list[ast.expr]) -> Number:
        """`and` and `or` give one of their operands, as in Python."""
        result = self._number(first)
        for node in rest:
            is_zero = self.maths.is_zero(result)
            settled = replace(fixed(0), boolean=result.boolean) if needs_all else result
            go_on = negation(is_zero) if needs_all else is_zero
            result = self.maths.choose(go_on, partial(self._number, node), partial(self._as_number, settled))
        return result

    def _truth(self, node: ast.expr) -> str:
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return negation(self._truth(operand))
            case ast.BoolOp(ast.And(), values):
                return self._all([partial(self._truth, value) for value in values])
            case ast.BoolOp(_, values):
                return negation(self._all([partial(self._truth, ast.UnaryOp(ast.Not(), value)) for value in values]))
            case ast.Compare(left, [membership], [ast.Tuple(items)]):
                sought = self._value(left)
                absent = self._all([partial(self._chain, sought, [ast.NotEq()], [item]) for item in items])
                return negation(absent) if isinstance(membership, ast.In) else absent
            case ast.Compare(left, tests, others):
                return self._chain(self._value(left), tests, others)
            case ast.Call(ast.Name(id="inrange"), [least, *others]):
                return self._chain(self._value(least), [ast.LtE(), ast.LtE()], others)
        return negation(self.maths.is_zero(self._number(node)))

    def _all(self, conditions: Sequence[Callable[[], str]]) -> str:
        """Each is worked out only if those before it hold."""
        code = self.code
        so_far = conditions[0]()
        for condition in conditions[1:]:
            with code.aside() as lines:
                following = condition()
            if so_far in (ALWAYS, NEVER):
                code.branch(so_far, lines)
                so_far = following if so_far == ALWAYS else NEVER
            elif lines:
                holds = code.assign("0", 0, 1)
                with code.aside(lines):
                    code.branch(following, [f"{holds.text} = 1"])
                code.branch(so_far, lines)
                so_far = holds.text
            elif following != ALWAYS:
                so_far = NEVER if following == NEVER else f"{so_far} and {following}"
        return so_far

    def _chain(self, left: Value, tests: Sequence[ast.cmpop], others: Sequence[ast.expr]) -> str:
        right = self._value(others[0])
        rest = [partial(self._chain, right, tests[1:], others[1:])] if tests[1:] else []
        return self._all([partial(self._compare, left, tests[0], right), *rest])

    def _compare(self, left: Value, test: ast.cmpop, right: Value) -> str:
        if isinstance(test, ast.NotEq):
            return negation(self._compare(left, ast.Eq(), right))
        if isinstance(test, ast.Eq) and isinstance(left, str | TextValue) and isinstance(right, str | TextValue):
            return self._same_text(left, right)
        squares = [_square_of(side) for side in (left, right)] if Root in (type(left), type(right)) else []
        if squares and squares[0] and squares[1]:
            left, right = squares[0], squares[1]
        excess = self.maths.subtract(self._as_number(left), self._as_number(right))
        if isinstance(test, ast.Eq):
            return self.maths.is_zero(excess)
        holds = self.maths.not_negative(excess if isinstance(test, ast.GtE | ast.Lt) else excess.times(-1))
        return holds if isinstance(test, ast.GtE | ast.LtE) else negation(holds)

    def _same_text(self, left: TextValue | str, right: TextValue | str) -> str:
        if isinstance(left, str):
            return self._same_text(right, left) if isinstance(right, TextValue) else ALWAYS if left == right else NEVER
        if isinstance(right, str):
            return f"{left.index.text} == {index_in(left.table, right)}"
        if left.table is not right.table:
            raise Refusal("two text points cannot be compared. Compare each with a text, as in `a == 'on'`.")
        return f"{left.index.text} == {right.index.text}"


def index_in(table: LabelTable, label: str) -> int:
    if len(label.encode()) > LONGEST_LABEL:
        raise Refusal(f"the longest text is {LONGEST_LABEL} bytes. Shorten {label[:20]!r}...")
    return table.index_of(label)


def _square_of(value: Value) -> Number | None:
    """Something that is ordered as the value is, beside the square under a root."""
    if isinstance(value, Number) and value.is_constant:
        return fixed(value.constant * abs(value.constant))
    return value.square if isinstance(value, Root) else None
