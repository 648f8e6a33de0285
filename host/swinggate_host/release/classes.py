"""Makes classes smaller. A type and its table cost about 150 bytes, and a method about 40 beside its code."""

import ast
from collections import Counter
from collections.abc import Collection
from copy import deepcopy

from swinggate_host.release.program import Program, bases_of, classes_in, code_of, name_in, names_bound, nodes_in
from swinggate_host.release.start_up import MARK


def merge_classes(program: Program, kept: Collection[str]) -> None:
    """A class that is only ever the base of one other joins that one. No two of the globals may share a name."""
    mentions = Counter(map(name_in, nodes_in(program)))
    for tree in program.values():
        classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
        for owner in classes.values():
            match bases_of(owner):
                case [name] if name in classes and mentions[name] == 2 and name not in kept:
                    _merge(classes[name], owner)
                    tree.body.remove(classes[name])


def share_methods(program: Program) -> None:
    """Those of a class that differ only in their names become one."""
    for owner in classes_in(program):
        firsts: dict[str, str] = {}
        for at, node in enumerate(owner.body):
            if isinstance(node, ast.FunctionDef) and not node.decorator_list and len(code := code_of(node)) < 2:
                first = firsts.setdefault("".join(map(ast.dump, [node.args, *code])), node.name)
                if first != node.name:
                    owner.body[at] = ast.Assign([ast.Name(node.name, ast.Store())], ast.Name(first, ast.Load()))


def _merge(base: ast.ClassDef, owner: ast.ClassDef) -> None:
    """What the owner asked of `super()` becomes a method of its own, under a new name."""
    methods = {node.name: node for node in base.body if isinstance(node, ast.FunctionDef)}
    inherited: dict[str, ast.FunctionDef] = {}
    for node in ast.walk(owner):
        match node:
            case ast.Attribute(ast.Call(ast.Name("super")), name) if name in methods:
                node.value, node.attr = ast.Name("self", ast.Load()), f"{name}_of_{base.name.lower()}"
                copy = inherited[node.attr] = deepcopy(methods[name])
                copy.name = node.attr
                if name == "__init__":
                    copy.decorator_list.append(ast.Name(MARK, ast.Load()))
    replaced = set(names_bound(owner.body))
    rest = [node for node in base.body if getattr(node, "name", None) not in replaced]
    owner.bases, owner.body = base.bases, [*rest, *inherited.values(), *owner.body]
