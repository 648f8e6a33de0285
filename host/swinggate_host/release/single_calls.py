"""Writes a bytecode function into its only caller. Apart, it would cost about 50 bytes more than its code.

It takes a function only if nothing else in the program has that name, so a call by the name can be of no other.
"""

import ast
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from swinggate_host.release.program import (
    COMPREHENSIONS,
    Program,
    bodies_in,
    code_of,
    locals_of,
    name_in,
    names_bound,
    nodes_in,
    rename,
    targets_of,
)
from swinggate_host.release.source import is_kernel

# These belong to the function's own frame, or open another.
_IMMOVABLE = (ast.Yield, ast.YieldFrom, ast.Global, ast.alias, ast.FunctionDef, ast.Lambda, ast.comprehension)
Body = list[ast.stmt]


def inline_single_calls(program: Program, home: str, fixed: Collection[str]) -> None:
    """Edits the module `home` in place. `fixed` are the names that may have a use or a meaning outside the program."""
    mentions = Counter(name_in(node) for node in nodes_in(program))
    bodies = bodies_in({home: program[home]})
    functions = [node for body in bodies for node in body if isinstance(node, ast.FunctionDef) and not is_kernel(node)]
    single = (each for each in functions if mentions[each.name] == 2 and each.name not in fixed)
    progress = _Progress({each.name: each for each in single if _is_movable(each)}, set(), set())
    for function in functions:
        progress.fill(function)
    for body in bodies:
        body[:] = [node for node in body if node not in progress.moved] or [ast.Pass()]


def _is_movable(function: ast.FunctionDef) -> bool:
    is_plain = not (function.decorator_list or function.args.vararg or function.args.kwarg or function.args.kwonlyargs)
    return is_plain and not any(isinstance(node, _IMMOVABLE) or name_in(node) == "super" for node in _in(function.body))


@dataclass
class _Progress:
    movable: dict[str | None, ast.FunctionDef]
    filled: set[ast.AST]
    moved: set[ast.AST]

    def fill(self, caller: ast.FunctionDef) -> None:
        if caller not in self.filled:
            self.filled.add(caller)
            _Filler(self, caller).generic_visit(caller)


class _Filler(ast.NodeTransformer):
    """Writes into one function those that it calls, each of which is filled first."""

    def __init__(self, progress: _Progress, caller: ast.FunctionDef) -> None:
        self.progress, self.caller, self.variables = progress, caller, locals_of(caller)

    def visit(self, node: ast.AST) -> ast.AST | Body:
        if isinstance(node, (ast.FunctionDef, ast.Lambda, *COMPREHENSIONS)):
            return node
        match self.generic_visit(node):
            case ast.Call() as call if function := self._callee(call):
                match code_of(function), self._passed(function, call, []):
                    case [ast.Return(ast.expr() as formula)], (names, []) if not names_bound([formula]):
                        self._move(function, names)
                        return formula
            case ast.Return(ast.Call() as call) if function := self._callee(call):
                names, copies = self._passed(function, call, [])
                return copies + self._move(function, names)
            case ast.Expr(ast.Call() as call) | ast.Assign([ast.Name()], ast.Call() as call):
                if (function := self._callee(call)) and not _returns_from_a_loop(function.body):
                    names, copies = self._passed(function, call, targets_of(node))
                    return copies + _without_returns(self._move(function, names), targets_of(node))
        return node

    def _callee(self, call: ast.Call) -> ast.FunctionDef | None:
        function = self.progress.movable.get(name_in(call.func))
        if function is None or function is self.caller or call.keywords:
            return None
        self.progress.fill(function)
        arguments = _arguments_of(call)
        is_plain = len(arguments) == len(function.args.args) and ast.Starred not in map(type, arguments)
        globals_read = {each.id for each in _in(function.body) if isinstance(each, ast.Name)} - locals_of(function)
        return function if is_plain and globals_read.isdisjoint(self.variables) else None

    def _passed(
        self, function: ast.FunctionDef, call: ast.Call, targets: list[ast.expr]
    ) -> tuple[dict[str, str], Body]:
        """New names for its locals, and the statements that set its parameters. Some can be the caller's own."""
        names = {name: f"{name}_in_{function.name}" for name in locals_of(function)}
        assigned, steady = names_bound(function.body), self.variables.difference(names_bound(targets))
        copies: Body = []
        for parameter, argument in zip(function.args.args, _arguments_of(call), strict=True):
            if isinstance(argument, ast.Name) and argument.id in steady and parameter.arg not in assigned:
                names[parameter.arg] = argument.id
            else:
                copies.append(ast.Assign([ast.Name(names[parameter.arg], ast.Store())], argument))
        return names, copies

    def _move(self, function: ast.FunctionDef, names: dict[str, str]) -> Body:
        """Its code, ending in a `return`."""
        self.progress.moved.add(function)
        code = code_of(function)
        rename(code, names)
        return code if code and isinstance(code[-1], ast.Return) else [*code, ast.Return(None)]


def _arguments_of(call: ast.Call) -> list[ast.expr]:
    return [call.func.value, *call.args] if isinstance(call.func, ast.Attribute) else call.args


def _without_returns(code: Body, targets: list[ast.expr]) -> Body:
    """It ends in one. Any other breaks out of a loop that has a single turn."""

    def result(node: ast.Return) -> Body:
        value = node.value or ast.Constant(None)
        return [ast.Assign([ast.Name(ast.unparse(each), ast.Store())], value) for each in targets] or [ast.Expr(value)]

    class Leaving(ast.NodeTransformer):
        def visit_Return(self, node: ast.Return) -> Body:
            return [*result(node), ast.Break()]

    *rest, last = code
    if isinstance(last, ast.Return) and not any(isinstance(node, ast.Return) for node in _in(rest)):
        return rest + result(last)
    return [Leaving().visit(ast.While(ast.Constant(True), code, []))]


def _returns_from_a_loop(code: Body) -> bool:
    loops = (node for node in _in(code) if isinstance(node, ast.For | ast.While))
    return any(isinstance(node, ast.Return) for loop in loops for node in ast.walk(loop))


def _in(code: Body) -> Iterator[ast.AST]:
    return (node for statement in code for node in ast.walk(statement))
