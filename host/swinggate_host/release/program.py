"""What the passes over a whole program share."""

import ast
from collections.abc import Iterable, Mapping

Program = dict[str, ast.Module]  # by module
_NAME_FIELDS = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg"} | dict.fromkeys(
    (ast.FunctionDef, ast.ClassDef, ast.alias), "name"
)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def nodes_in(program: Program) -> list[ast.AST]:
    return [node for tree in program.values() for node in ast.walk(tree)]


def classes_in(program: Program) -> list[ast.ClassDef]:
    return [node for tree in program.values() for node in tree.body if isinstance(node, ast.ClassDef)]


def bodies_in(program: Program) -> list[list[ast.stmt]]:
    """Those of its modules and classes."""
    return [tree.body for tree in program.values()] + [owner.body for owner in classes_in(program)]


def members_in(program: Program) -> list[ast.stmt]:
    return [node for body in bodies_in(program) for node in body]


def name_in(node: ast.AST) -> str | None:
    """The name that it reads, sets, defines or imports."""
    return getattr(node, _NAME_FIELDS[type(node)]) if type(node) in _NAME_FIELDS else None


def bases_of(owner: ast.ClassDef) -> list[str]:
    return [ast.unparse(base).rpartition(".")[2] for base in owner.bases]


def targets_of(node: ast.AST) -> list[ast.expr]:
    return node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []


def is_assigned(node: ast.Name | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store)


def quoted_attribute(node: ast.AST) -> str | None:
    match node:
        case ast.Call(ast.Name("getattr" | "hasattr" | "setattr"), [_, ast.Constant(str(name)), *_]):
            return name
    return None


def names_bound(body: Iterable[ast.AST]) -> list[str]:
    """In the scope that has this body."""
    names, declared_global = [], []
    nodes = list(body)
    for node in nodes:
        match node:
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                names.append(name)
            case ast.alias(name, alias):
                names.append(alias or name)
            case ast.Global():
                declared_global += node.names
            case ast.ExceptHandler(name=str(name)):
                names.append(name)
                nodes += node.body
            case ast.comprehension() | ast.Lambda():
                pass
            case _:
                nodes += ast.iter_child_nodes(node)
    return [name for name in names if name not in declared_global]


def code_of(function: ast.FunctionDef) -> list[ast.stmt]:
    return function.body[1:] if ast.get_docstring(function) else function.body


def locals_of(function: ast.FunctionDef | ast.Lambda) -> set[str]:
    body = function.body if isinstance(function, ast.FunctionDef) else [function.body]
    return {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}.union(names_bound(body))


def rename(body: Iterable[ast.AST], names: Mapping[str, str], with_class_members: bool = False) -> None:
    """Renames variables of the scope that has this body, wherever they can be seen."""

    def visit(nodes: Iterable[ast.AST], hidden: set[str], hidden_from_functions: set[str]) -> None:
        def renamed(name: str) -> str:
            if name in hidden or name not in names:
                return name
            assert names[name] == name or names[name] not in hidden, f"{name} would become the local {names[name]}"
            return names[name]

        nodes = list(nodes)
        for node in nodes:
            match node:
                case ast.Name():
                    node.id = renamed(node.id)
                case ast.alias():
                    node.asname = renamed(node.asname or node.name)
                case ast.Global():
                    node.names = list(map(renamed, node.names))
                case ast.ClassDef():
                    node.name = renamed(node.name)
                    nodes += node.bases
                    visit(node.body, hidden if with_class_members else hidden.union(names_bound(node.body)), hidden)
                case ast.FunctionDef() | ast.Lambda():
                    inner = hidden_from_functions | locals_of(node)
                    nodes += node.args.defaults
                    if isinstance(node, ast.FunctionDef):
                        node.name = renamed(node.name)
                        nodes += node.decorator_list
                    visit(node.body if isinstance(node.body, list) else [node.body], inner, inner)
                case _ if isinstance(node, COMPREHENSIONS):
                    inner = hidden_from_functions.union(names_bound(each.target for each in node.generators))
                    visit(ast.iter_child_nodes(node), inner, inner)
                case _:
                    if isinstance(node, ast.ExceptHandler) and node.name:
                        node.name = renamed(node.name)
                    nodes += ast.iter_child_nodes(node)

    visit(body, set(), set())
