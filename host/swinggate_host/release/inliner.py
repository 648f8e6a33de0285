"""Makes one viper function of a kernel and the `@inline` helpers that it calls. `swinggate/shim.py` has the rules."""

import ast
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

from swinggate_common.errors import UserError
from swinggate_host.release.program import code_of
from swinggate_host.release.source import Origin
from swinggate_host.release.viper_idioms import FAST, Folder, calls_a_kernel, for_viper, is_free

Body = list[ast.stmt]
_PLAIN = (
    *(ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.If, ast.While, ast.Break, ast.Continue, ast.Pass),
    *(ast.Return, ast.Name, ast.Constant, ast.Subscript, ast.Tuple, ast.Call, ast.IfExp, ast.Compare, ast.BinOp),
    *(ast.UnaryOp, ast.BoolOp, ast.operator, ast.unaryop, ast.boolop, ast.cmpop, ast.expr_context),
)


def refusal(module: str, line: int, name: str, why: str) -> UserError:
    return UserError(f"{module}, line {line}: {name} cannot be inlined: {why}.")


@dataclass
class Function:
    module: str
    node: ast.FunctionDef

    @property
    def parameters(self) -> list[str]:
        return [each.arg for each in self.node.args.args]

    @property
    def code(self) -> Body:
        return code_of(self.node)

    def walk(self) -> Iterator[ast.AST]:
        return (node for statement in self.code for node in ast.walk(statement))

    def assigned(self) -> set[str]:
        return {node.id for node in self.walk() if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}

    @cached_property
    def fast_locals(self) -> dict[str, str]:
        """The annotation of each local that asks for the register."""
        notes = [(each.arg, each.annotation) for each in self.node.args.args]
        notes += [
            (ast.unparse(node.target), node.annotation) for node in self.walk() if isinstance(node, ast.AnnAssign)
        ]
        return {name: note.id for name, note in notes if isinstance(note, ast.Name) and note.id in FAST}

    def refusal(self, node: ast.AST, why: str) -> UserError:
        return refusal(self.module, getattr(node, "lineno", self.node.lineno), self.node.name, why)


class Inliner:
    """Inlines one kernel. Afterwards, `needs` has the globals that it still uses."""

    def __init__(self, helpers: dict[Origin, Function], origins: dict[str, dict[str, Origin]]) -> None:
        """`origins` says where each global of each module is defined."""
        self.helpers, self.origins = helpers, origins
        self.needs: dict[str, Origin] = {}
        self.called: dict[str, Function] = {}
        self.callers: list[Function] = []

    def inlined(self, kernel: Function) -> ast.FunctionDef:
        self.callers = [kernel]
        names = {name: ast.Name(name) for name in kernel.assigned() | set(kernel.parameters)}
        if kernel.fast_locals:
            raise kernel.refusal(kernel.node, "only a helper's local can be fast")
        function = deepcopy(kernel.node)
        function.body = self._block(self._copy_of(kernel, dict(names))) or [ast.Pass()]
        if hidden := self.needs.keys() & names.keys():
            raise kernel.refusal(kernel.node, f"its local {min(hidden)} hides a global that a helper uses")
        return for_viper(function)

    def _copy_of(self, function: Function, names: dict[str, ast.expr]) -> Body:
        """Its code, with `names` in place of its locals, and each helper under a name that is that helper's alone."""
        arguments = function.node.args
        if arguments.defaults or arguments.vararg or arguments.kwarg or arguments.kwonlyargs or arguments.posonlyargs:
            raise function.refusal(function.node, "its parameters must be plain names")
        for node in function.walk():
            if not isinstance(node, _PLAIN):
                raise function.refusal(node, f"it uses Python's {type(node).__name__}")
            if isinstance(node, ast.Name) and node.id not in names and node.id in self.origins[function.module]:
                origin = self.origins[function.module][node.id]
                if origin in self.helpers:
                    names[node.id] = ast.Name(".".join(origin))
                    self.called[".".join(origin)] = self.helpers[origin]
                elif self.needs.setdefault(node.id, origin) != origin:
                    raise function.refusal(node, f"{node.id} means something else in another helper")
        return [_Substitute(names).visit(deepcopy(statement)) for statement in function.code]

    def _block(self, body: Body) -> Body:
        return [new for old in body for new in self._statement(old)]

    def _statement(self, node: ast.stmt) -> Body:
        match node:
            case ast.AnnAssign(target=target, value=value):
                return self._statement(_at(node, ast.Assign([target], value))) if value else []
            case ast.Expr(value=ast.Call() as call) if self._is_long(call):
                return self._expand(call, [])
            case ast.Assign(targets=[target], value=ast.Call() as call) if self._is_long(call):
                return self._expand(call, _parts(target))
            case ast.Return(value=ast.Call() as call) if self._is_long(call):
                node.value = self._result_of(call)
                return [*self._expand(call, [node.value]), node]
            case ast.If(test=ast.Call() as call) if self._is_long(call):
                node.test = self._result_of(call)
                return self._expand(call, [node.test]) + self._statement(node)
            case ast.If(test=ast.UnaryOp(ast.Not(), ast.Call() as call)) if self._is_long(call):
                node.test, node.body, node.orelse = call, node.orelse, node.body
                return self._statement(node)
            case ast.If() | ast.While():
                node.test = Folder().test(self._expression(node.test))
                if isinstance(node, ast.If) and isinstance(node.test, ast.Constant):
                    return self._block(node.body if node.test.value else node.orelse)
                node.body, node.orelse = self._block(node.body), self._block(node.orelse)
                if isinstance(node, ast.If) and node.orelse and not node.body:
                    node.test, node.body, node.orelse = ast.UnaryOp(ast.Not(), node.test), node.orelse, []
                node.body = node.body or [ast.Pass()]
                return [node]
        return [Folder().visit(self._expression(node))]

    def _expression(self, node: ast.AST) -> ast.AST:
        for field, value in ast.iter_fields(node):
            if isinstance(value, list):
                setattr(node, field, [self._expression(each) for each in value])
            elif isinstance(value, ast.AST) and not (isinstance(node, ast.Call) and field == "func"):
                setattr(node, field, self._expression(value))
        if isinstance(node, ast.Name) and node.id in self.called:
            raise self.callers[-1].refusal(node, f"{node.id} is a helper, so it can only be called")
        if not isinstance(node, ast.Call) or ast.unparse(node.func) not in self.called:
            return node
        if self._is_long(node):
            raise self.callers[-1].refusal(node, f"assign the result of {ast.unparse(node.func)} to a name first")
        if any(map(calls_a_kernel, node.args)):
            raise self.callers[-1].refusal(node, "assign the result of a kernel to a name before passing it on")
        helper = self._enter(node)
        (statement,) = self._copy_of(helper, dict(zip(helper.parameters, node.args, strict=True)))
        value = self._expression(next(ast.iter_child_nodes(statement)))
        self.callers.pop()
        return value

    def _is_long(self, call: ast.Call) -> bool:
        helper = self.called.get(ast.unparse(call.func))
        return helper is not None and not self._is_formula(helper, [])

    def _is_formula(self, helper: Function, callers: list[Function]) -> bool:
        """Whether it is one `return` that changes nothing, so that its arguments can be written into it."""
        match helper.code:
            case [ast.Return(value=ast.expr() as value)] if not isinstance(value, ast.Tuple) and helper not in callers:
                calls = [node for node in helper.walk() if isinstance(node, ast.Call) and not is_free(node)]
                origins = [self.origins[helper.module].get(ast.unparse(call.func)) for call in calls]
                return all(
                    origin in self.helpers and self._is_formula(self.helpers[origin], [*callers, helper])
                    for origin in origins
                )
        return False

    def _result_of(self, call: ast.Call) -> ast.Name:
        return ast.Name(f"result_of__{ast.unparse(call.func).replace('.', '_')}")

    def _enter(self, call: ast.Call) -> Function:
        helper, caller = self.called[ast.unparse(call.func)], self.callers[-1]
        if helper in self.callers:
            raise caller.refusal(call, f"{helper.node.name} would call itself")
        if len(call.args) != len(helper.parameters):
            raise caller.refusal(call, f"{helper.node.name} takes {len(helper.parameters)} arguments")
        self.callers.append(helper)
        holders = [f"{name} in {each.node.name}" for each in self.callers for name in each.fast_locals]
        if len(holders) > 1:
            raise caller.refusal(call, f"{' and '.join(holders)} cannot both be fast")
        return helper

    def _expand(self, call: ast.Call, targets: list[ast.expr]) -> Body:
        arguments = [Folder().visit(self._expression(argument)) for argument in call.args]
        targets = [Folder().visit(self._expression(target)) for target in targets]
        helper = self._enter(call)
        passed = dict(zip(helper.parameters, arguments, strict=True))
        names = _places_of_locals(helper, passed, targets)
        copies = [new for name, value in passed.items() for new in _assignment(names[name], value)]
        body = copies + self._block(_without_returns(helper, self._copy_of(helper, names), targets))
        self.callers.pop()
        return body


def _places_of_locals(helper: Function, passed: dict[str, ast.expr], targets: list[ast.expr]) -> dict[str, ast.expr]:
    """What stands for each local. A copy costs a load and a store, so it is the caller's own where it can be."""
    assigned, suffix = helper.assigned(), f"{helper.module.replace('.', '_')}_{helper.node.name}"
    names: dict[str, ast.expr] = {name: ast.Name(f"{name}__{suffix}") for name in assigned | passed.keys()}
    for name, argument in passed.items():
        if name not in assigned and isinstance(argument, ast.Name | ast.Constant):
            names[name] = argument
    returns = [_parts(node.value) for node in helper.walk() if isinstance(node, ast.Return) and node.value]
    for target, *results in zip(targets, *returns, strict=False):
        name = ast.unparse(results[0]) if results else ""
        others = [argument for other, argument in passed.items() if other != name]
        others += [other for other in targets if other is not target]
        is_always_returned = name in assigned and all(ast.unparse(result) == name for result in results)
        if is_always_returned and isinstance(target, ast.Name) and not _mentions(others, target):
            names[name] = target
    return names | {name: ast.Name(note) for name, note in helper.fast_locals.items()}


def _without_returns(helper: Function, body: Body, targets: list[ast.expr], leave: Body | None = None) -> Body:
    """What follows a statement that may return becomes its `else`. Inside a loop, `leave` ends a return."""
    for at, node in enumerate(body):
        if not any(isinstance(each, ast.Return) for each in ast.walk(node)):
            continue
        rest = body[at + 1 :]
        match node:
            case ast.Return(value=value):
                return body[:at] + _returned(helper, node, value, targets) + (leave or [])
            case ast.If() if leave:
                node.body = _without_returns(helper, node.body, targets, leave)
                node.orelse = _without_returns(helper, node.orelse, targets, leave)
                continue
            case ast.If() if not rest or _always_returns(node.body) or _always_returns(node.orelse):
                node.body = _without_returns(helper, node.body + rest, targets)
                node.orelse = _without_returns(helper, node.orelse + rest, targets)
            case ast.While(orelse=[]) if not leave and not (rest and _breaks(node.body)):
                is_endless = isinstance(node.test, ast.Constant) and node.test.value and not _breaks(node.body)
                node.orelse = [] if is_endless else _without_returns(helper, rest, targets)
                node.body = _without_returns(helper, node.body, targets, [ast.Break()])
            case _:
                raise helper.refusal(node, "this returns from too deep inside. Make a helper of the inner part")
        return body[: at + 1]
    if targets and not leave:
        raise helper.refusal(helper.node, "it can end without a result")
    return body


def _returned(helper: Function, node: ast.Return, value: ast.expr | None, targets: list[ast.expr]) -> Body:
    if isinstance(value, ast.Call) and len(targets) != 1:
        return [_at(node, ast.Assign([ast.Tuple(targets)], value) if targets else ast.Expr(value))]
    values = _parts(value) if value else []
    if len(values) != len(targets):
        raise helper.refusal(node, f"it returns {len(values)} values, and its caller takes {len(targets)}")
    for at, target in enumerate(targets[:-1]):
        if not isinstance(target, ast.Name) or (
            _assignment(target, values[at]) and _mentions(values[at + 1 :], target)
        ):
            raise helper.refusal(node, f"{ast.unparse(target)} would change before the other results are worked out")
    return [new for target, each in zip(targets, values, strict=True) for new in _assignment(target, each)]


def _always_returns(body: Body) -> bool:
    match body:
        case [*_, ast.If(body=yes, orelse=no)]:
            return _always_returns(yes) and _always_returns(no)
    return bool(body) and isinstance(body[-1], ast.Return)


def _breaks(body: Body) -> bool:
    branches = [node.body + node.orelse for node in body if isinstance(node, ast.If)]
    branches += [node.orelse for node in body if isinstance(node, ast.While)]
    return any(isinstance(node, ast.Break) for node in body) or any(map(_breaks, branches))


def _assignment(target: ast.expr, value: ast.expr) -> Body:
    return [] if ast.unparse(target) == ast.unparse(value) else [_at(value, ast.Assign([deepcopy(target)], value))]


def _at(place: ast.AST, statement: ast.stmt) -> ast.stmt:
    return ast.copy_location(statement, place)


def _parts(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) else [node]


def _mentions(nodes: list[ast.expr], name: ast.Name) -> bool:
    return any(isinstance(each, ast.Name) and each.id == name.id for node in nodes for each in ast.walk(node))


class _Substitute(ast.NodeTransformer):
    def __init__(self, names: dict[str, ast.expr]) -> None:
        self.names = names

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.copy_location(deepcopy(self.names.get(node.id, node)), node)
