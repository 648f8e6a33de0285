"""Gives the names of a whole program numbers, which those that never meet in one module, class or function share.

MicroPython keeps each distinct name on the heap for good. Bytecode gives a module's first 128 names in one byte.
"""

import ast
import builtins
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import count

from swinggate_host.release.program import (
    Program,
    bases_of,
    classes_in,
    is_assigned,
    members_in,
    names_bound,
    quoted_attribute,
    rename,
)
from swinggate_host.release.source import PLAN
from swinggate_host.release.start_up import list_for_boot, start_up_names
from swinggate_host.release.vocabulary import VOCABULARY

ONE_BYTE_NAMES = 127  # the first is the module's file


def shorten_names(program: Program, kept: Collection[str]) -> None:
    """Edits it in place. No two of its globals share a name.

    The plan's own names come last, so its settings change no number, and a deploy need not resend the firmware.
    """
    nodes = {module: list(ast.walk(tree)) for module, tree in program.items()}
    everything = [node for each in nodes.values() for node in each]
    classes = classes_in(program)
    namespaces = list(_class_namespaces(classes))
    fixed = {*kept, *_fixed_names(everything, namespaces)}
    fixed |= {each.name for each in classes if any(base.endswith(("Exception", "Error")) for base in bases_of(each))}
    namespaces += [set(names_bound(tree.body)) for tree in program.values()]

    uses = Counter(name for module in nodes if module != PLAN for node in nodes[module] if (name := _name_in(node)))
    ranked = dict.fromkeys([*(name for name, _ in uses.most_common()), *filter(None, map(_name_in, everything))])
    names = [name for name in ranked if name not in fixed and not name.endswith("__")]
    # What is set from outside may be set on an object of any class.
    alone = {each.attr for each in everything if isinstance(each, ast.Attribute) and _is_set_from_outside(each)}
    dropped = start_up_names(program)
    short = _numbered("_", [name for name in names if name not in dropped], namespaces, alone, fixed)
    short |= _numbered("_s", [name for name in names if name in dropped], namespaces, alone, fixed)
    for module, tree in program.items():
        list_for_boot(tree, {short.get(name, name) for name in dropped})
        _apply(short, tree, nodes[module], program.keys())
        _number_arguments(nodes[module], fixed)


def put_common_names_first(tree: ast.Module) -> None:
    """Names them in a statement that is never run, and that is freed once the module has loaded."""
    functions = filter(_is_bytecode, members_in({"": tree}))
    known = {*names_bound(tree.body), *dir(builtins)}
    nodes = (node for function in functions for node in ast.walk(function))
    uses = Counter(name for node in nodes if (name := _name_in(node)) and (name in known or type(node) is not ast.Name))
    common = "; ".join(name for name, _ in uses.most_common(ONE_BYTE_NAMES))
    tree.body[:0] = ast.parse(f"if not __name__: {common or 'pass'}").body


def _is_bytecode(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and not node.decorator_list


def _name_in(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else getattr(node, "arg", None)


def _is_of_self(node: ast.Attribute) -> bool:
    return isinstance(node.value, ast.Name) and node.value.id == "self"


def _is_set_from_outside(node: ast.Attribute) -> bool:
    return is_assigned(node) and not _is_of_self(node)


def _fixed_names(nodes: list[ast.AST], class_namespaces: list[set[str]]) -> Iterator[str]:
    """Those that MicroPython may know, and those that are quoted or passed as keywords."""
    yield from VOCABULARY
    declared = {name for namespace in class_namespaces for name in namespace if name.islower()}
    for node in nodes:
        if isinstance(node, ast.Attribute) and node.attr not in declared:
            yield node.attr
        elif isinstance(node, ast.keyword) and node.arg:
            yield node.arg
        elif name := quoted_attribute(node):
            yield name


def _class_namespaces(classes: list[ast.ClassDef]) -> Iterator[set[str]]:
    """What an instance of each has, and the globals that its body could hide."""
    by_name = {owner.name: owner for owner in classes}

    def namespace(owner: ast.ClassDef) -> set[str]:
        names = {each.attr for each in ast.walk(owner) if isinstance(each, ast.Attribute) and _is_of_self(each)}
        for node in owner.body:
            evaluated = [*node.decorator_list, *node.args.defaults] if isinstance(node, ast.FunctionDef) else [node]
            names.update(each.id for part in evaluated for each in ast.walk(part) if isinstance(each, ast.Name))
        bases = (by_name[base] for base in bases_of(owner) if base in by_name)
        return names.union(names_bound(owner.body), *map(namespace, bases))

    return map(namespace, classes)


def _numbered(
    prefix: str, names: list[str], namespaces: list[set[str]], alone: set[str], fixed: set[str]
) -> dict[str, str]:
    """Each in turn takes the lowest number that is free in every namespace that has it."""
    taken = [{name for name in fixed if name.startswith(prefix)} for _ in namespaces]
    short = {}
    for name in names:
        if places := [numbers for numbers, namespace in zip(taken, namespaces, strict=True) if name in namespace]:
            places = taken if name in alone else places
            short[name] = next(_unused(prefix, set().union(*places)))
            for numbers in places:
                numbers.add(short[name])
    return short


def _unused(prefix: str, used: Collection[str | None]) -> Iterator[str]:
    return (name for number in count() if (name := f"{prefix}{number}") not in used)


def _apply(short: dict[str, str], tree: ast.Module, nodes: list[ast.AST], modules: Collection[str]) -> None:
    for node in nodes:
        match node:
            case ast.Attribute():
                node.attr = short.get(node.attr, node.attr)
            case ast.ImportFrom() if node.module in modules:
                for alias in node.names:
                    alias.name, alias.asname = short.get(alias.name, alias.name), alias.asname or alias.name
    rename(tree.body, short, with_class_members=True)


def _number_arguments(nodes: list[ast.AST], fixed: set[str]) -> None:
    for function in nodes:
        if isinstance(function, ast.FunctionDef):
            inside = (each for node in function.body for each in ast.walk(node))
            variables = (each for each in inside if isinstance(each, ast.Name | ast.arg | ast.FunctionDef))
            free = _unused("_", {*map(_name_in, variables), *map(_name_in, function.args.args)})
            names = {each.arg: next(free) for each in function.args.args if each.arg not in fixed}
            rename(function.body, names)
            for each in function.args.args:
                each.arg = names.get(each.arg, each.arg)
