"""Respells an inlined kernel in the forms that cost least. Viper itself optimises nothing."""

import ast
from copy import deepcopy
from typing import Any

FAST = {"fast_int": "int", "fast_ptr32": "ptr32"}  # the inliner names a fast local after its annotation
_REGISTER = "_"
_NEAR_WORDS = 32
_FARTHEST_ON_XTENSA = 255  # constant index that mpy-cross gets right, outside an augmented assignment
_COMMUTATIVE = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor)


class Folder(ast.NodeTransformer):
    """Works out what is constant."""

    def test(self, node: ast.AST) -> ast.expr:
        """As `visit`, where only the truth of the result matters."""
        folded: ast.expr = self.visit(node)
        match folded:
            case ast.BoolOp(op, values):
                decisive, kept = isinstance(op, ast.Or), []
                for value in map(self.test, values):
                    if not isinstance(value, ast.Constant):
                        kept.append(value)
                    elif bool(value.value) == decisive:
                        return ast.BoolOp(op, [*kept, value]) if kept else value
                return ast.BoolOp(op, kept) if len(kept) > 1 else kept[0] if kept else ast.Constant(int(not decisive))
            case ast.UnaryOp(ast.Not(), operand):
                folded = self.visit(ast.UnaryOp(ast.Not(), self.test(operand)))
        return folded

    def generic_visit(self, node: ast.AST) -> ast.AST:
        match super().generic_visit(node):
            case (
                ast.BinOp(ast.Constant(), _, ast.Constant())
                | ast.UnaryOp(_, ast.Constant())
                | ast.Compare(ast.Constant(), _, [ast.Constant()])
            ):
                return ast.Constant(int(eval(ast.unparse(node))))
            case (
                ast.BinOp(kept, ast.Mult() | ast.FloorDiv(), ast.Constant(1))
                | ast.BinOp(kept, ast.Add() | ast.Sub() | ast.BitOr() | ast.BitXor(), ast.Constant(0))
                | ast.BinOp(kept, ast.LShift() | ast.RShift(), ast.Constant(0))
                | ast.BinOp(ast.Constant(0), ast.Add() | ast.BitOr(), kept)
            ):
                return kept
            case ast.BoolOp(ast.And(), [ast.Constant(0) as zero, *_]):
                return zero
            case ast.IfExp(test, yes, no) if isinstance(known := self.test(test), ast.Constant):
                return yes if known.value else no
        return node


def for_viper(kernel: ast.FunctionDef) -> ast.FunctionDef:
    """Viper keeps only its first two locals in registers. The second parameter moves out, if a fast local wants it."""
    register_type = "int"
    if any(isinstance(node, ast.Name) and node.id in FAST for node in ast.walk(kernel)):
        if len(kernel.args.args) > 1:
            second = kernel.args.args[1]
            kernel.body.insert(0, ast.Assign([ast.Name(second.arg)], ast.Name(_REGISTER)))
            second.arg, register_type = _REGISTER, ast.unparse(second.annotation or ast.Name("object"))
        else:
            kernel.body.insert(0, ast.Assign([ast.Name(_REGISTER)], ast.Constant(0)))
    return ast.fix_missing_locations(_Respeller(register_type).visit(kernel))  # type: ignore[no-any-return]


class _Respeller(ast.NodeTransformer):
    def __init__(self, register_type: str) -> None:
        self.register_type = register_type

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _cast(FAST[node.id], ast.Name(_REGISTER)) if node.id in FAST else node

    def visit_Assign(self, node: ast.Assign) -> Any:
        if isinstance(node.value, ast.Name) and [*map(ast.unparse, node.targets)] == [node.value.id]:
            return ast.Pass()
        if not any(ast.unparse(target) in FAST for target in node.targets):
            return self.generic_visit(node)
        fast, *others = sorted(node.targets, key=lambda target: ast.unparse(target) not in FAST)
        first = ast.Assign([ast.Name(_REGISTER)], _cast(self.register_type, self.visit(node.value)))
        return [first, *(ast.Assign([self.visit(other)], self.visit(fast)) for other in others)]

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        """`words[3] += 1` is much slower than the same written out."""
        match node.target:
            case ast.Subscript(slice=ast.Constant(int(index))) if index > _FARTHEST_ON_XTENSA:
                return self.generic_visit(node)
            case ast.Subscript() if calls_a_kernel(node):
                return self.generic_visit(node)
        return self.visit_Assign(ast.Assign([node.target], ast.BinOp(deepcopy(node.target), node.op, node.value)))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        """The left operand waits on the stack while the right is worked out, unless that is one load."""
        can_swap = isinstance(node.op, _COMMUTATIVE) and not calls_a_kernel(node)
        if can_swap and _is_one_load(node.left) and isinstance(node.right, ast.BinOp):
            node.left, node.right = node.right, node.left
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match self.generic_visit(node):
            case ast.Call(ast.Name("view"), [base, words]):
                offset = Folder().visit(ast.BinOp(words, ast.LShift(), ast.Constant(2)))
                terms = (
                    (_cast("int", base), offset) if isinstance(offset, ast.Constant) else (offset, _cast("int", base))
                )
                return _cast("ptr32", Folder().visit(ast.BinOp(terms[0], ast.Add(), terms[1])))
        return node

    def visit_If(self, node: ast.If | ast.While | ast.IfExp) -> ast.AST:
        node.test = _cheaper(node.test)
        return self.generic_visit(node)

    visit_While = visit_IfExp = visit_If


def _cheaper(test: ast.expr) -> ast.expr:
    """A comparison costs viper about 20 cycles. These three need none."""
    match test:
        case ast.BoolOp(op, values):
            return ast.BoolOp(op, [_cheaper(value) for value in values])
        case ast.UnaryOp(ast.Not(), operand):
            return ast.UnaryOp(ast.Not(), _cheaper(operand))
        case ast.Compare(left, [ast.NotEq()], [right]):
            differs: ast.expr = Folder().visit(ast.BinOp(left, ast.BitXor(), right))
            return differs
        case ast.Compare(left, [ast.Lt()], [ast.Constant(0)]):
            return ast.BinOp(left, ast.RShift(), ast.Constant(31))
        case ast.Compare(left, [ast.Eq()], [right]):
            return ast.UnaryOp(ast.Not(), _cheaper(ast.Compare(left, [ast.NotEq()], [right])))
        case ast.Compare(left, [ast.GtE()], [ast.Constant(0) as zero]):
            return ast.UnaryOp(ast.Not(), _cheaper(ast.Compare(left, [ast.Lt()], [zero])))
    return test


def is_free(call: ast.Call) -> bool:
    return ast.unparse(call.func) in ("int", "ptr8", "ptr32", "view")


def calls_a_kernel(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Call) and not is_free(each) for each in ast.walk(node))


def _is_one_load(node: ast.expr) -> bool:
    match node:
        case ast.Subscript(ast.Name(), ast.Constant(int(index))):
            return index < _NEAR_WORDS
    return isinstance(node, ast.Name)


def _cast(kind: str, value: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(kind), [value], [])
