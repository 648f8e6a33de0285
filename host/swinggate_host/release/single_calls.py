"""Writes a bytecode function into its only caller. Apart, it would cost about 50 bytes more than its code.

It takes a function only if nothing else in the program has that name, so a call by the name can be of no other.
"""

import ast
from collections import Counter
from collections.abc import Collection, Iterator

from swinggate_host.release.program import (
    COMPREHENSIONS,
    Program,
    bodies_in,
    locals_of,
    name_in,
    names_bound,
    nodes_in,
    rename,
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
    single = {each.name: each for each in functions if mentions[each.name] == 2 and each.name not in fixed}
    writer = _Writer({name: function for name, function in single.items() if _is_movable(function)})
    for function in functions:
        writer.fill(function)
    for body in bodies:
        body[:] = [node for node in body if node not in writer.moved] or [ast.Pass()]


def _is_movable(function: ast.FunctionDef) -> bool:
    is_plain = not (function.decorator_list or function.args.vararg or function.args.kwarg or function.args.kwonlyargs)
    return is_plain and not any(isinstance(node, _IMMOVABLE) or name_in(node) == "super" for node in _in(function.body))


class _Writer:
    def __init__(self, movable: dict[str, ast.FunctionDef]) -> None:
        self.movable = movable
        self.filled: set[ast.AST] = set()
        self.moved: set[ast.AST] = set()

    def fill(self, caller: ast.FunctionDef) -> None:
        """Writes in all that it calls, which is filled first."""
        if caller in self.filled:
            return
        self.filled.add(caller)
        writer, variables = self, locals_of(caller)

        class Filler(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> ast.AST | Body:
                if isinstance(node, (ast.FunctionDef, ast.Lambda, *COMPREHENSIONS)):
                    return node
                return writer._in_place_of(self.generic_visit(node), caller, variables)

        Filler().generic_visit(caller)

    def _in_place_of(self, node: ast.AST, caller: ast.FunctionDef, variables: set[str]) -> ast.AST | Body:
        match node:
            case ast.Call() as call:
                pass
            case ast.Return(ast.Call() as call) | ast.Expr(ast.Call() as call):
                pass
            case ast.Assign([ast.Name()], ast.Call() as call):
                pass
            case _:
                return node
        function = self.movable.get(name_in(call.func) or "")
        if function is None or function is caller:
            return node
        self.fill(function)
        arguments = [call.func.value, *call.args] if isinstance(call.func, ast.Attribute) else call.args
        targets = getattr(node, "targets", [])
        own, assigned = locals_of(function), names_bound(function.body)
        steady = variables.difference(names_bound(targets))
        globals_read = {each.id for each in _in(function.body) if isinstance(each, ast.Name)} - own
        is_plain = not call.keywords and not any(isinstance(each, ast.Starred) for each in arguments)
        if not is_plain or len(arguments) != len(function.args.args) or globals_read & variables:
            return node

        # A parameter that never changes can be the caller's own variable.
        names = {name: f"{name}_in_{function.name}" for name in own}
        copies: Body = []
        for parameter, argument in zip(function.args.args, arguments, strict=True):
            if isinstance(argument, ast.Name) and argument.id in steady and parameter.arg not in assigned:
                names[parameter.arg] = argument.id
            else:
                copies.append(ast.Assign([ast.Name(names[parameter.arg], ast.Store())], argument))
        code = function.body[1:] if ast.get_docstring(function) else function.body
        is_formula = len(code) == 1 and isinstance(code[0], ast.Return) and code[0].value and not (copies or assigned)
        if not (is_formula if node is call else isinstance(node, ast.Return) or not _returns_from_a_loop(code)):
            return node
        rename(code, names)
        self.moved.add(function)
        if node is call:
            return next(ast.iter_child_nodes(code[0]))
        if not (code and isinstance(code[-1], ast.Return)):
            code = [*code, ast.Return(None)]
        return copies + (code if isinstance(node, ast.Return) else _without_returns(code, targets))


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
