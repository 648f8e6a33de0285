"""Gives the names of a whole program numbers, which those that never meet in one module, class or function share.

MicroPython keeps each distinct name on the heap for good. Bytecode gives a module's first 128 names in one byte.
"""

import ast
import builtins
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, count, filterfalse, islice
from typing import TypeGuard

from swinggate_host.release.program import (
    Program,
    bases_of,
    classes_in,
    is_assigned,
    members_in,
    name_in,
    names_bound,
    quoted_attribute,
    rename,
)
from swinggate_host.release.source import PLAN, is_kernel
from swinggate_host.release.start_up import is_marked, list_for_boot, start_up_names
from swinggate_host.release.vocabulary import SPARE_NAMES, VOCABULARY

OWN_NUMBERS = 32  # for data. MicroPython's pools of names double, and the first three hold 140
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

    uses = Counter(name for module in nodes if module != PLAN for node in nodes[module] if (name := name_in(node)))
    ranked = dict.fromkeys([*(name for name, _ in uses.most_common()), *filter(None, map(name_in, everything))])
    names = [name for name in ranked if name not in fixed and not name.endswith("__")]
    # What is set from outside may be set on an object of any class.
    alone = {each.attr for each in everything if isinstance(each, ast.Attribute) and _is_set_from_outside(each)}
    dropped = start_up_names(program)
    in_tracebacks = {node.name for node in members_in(program) if _is_bytecode(node)}
    spare = [name for name in SPARE_NAMES if name not in ranked and name not in kept]

    def choices(name: str) -> Iterable[str]:
        """What no traceback shows can borrow a name that MicroPython has in flash."""
        if name in dropped:
            return _numbers("_s", fixed)
        borrowed = [] if name in in_tracebacks else [*islice(_numbers("_", fixed), OWN_NUMBERS), *spare]
        return chain(borrowed, _numbers("_", fixed))

    short = _chosen(sorted(names, key=lambda name: name not in in_tracebacks), choices, namespaces, alone)
    for module, tree in program.items():
        list_for_boot(tree, {short.get(name, name) for name in dropped})
        _apply(short, tree, nodes[module], program.keys())
        _number_arguments(nodes[module], fixed)


def put_common_names_first(tree: ast.Module) -> None:
    """Names them in a statement that is never run, and that is freed once the module has loaded."""
    functions = (node for node in members_in({"": tree}) if _is_bytecode(node) and not is_marked(node))
    known = {*names_bound(tree.body), *dir(builtins)}
    nodes = (node for function in functions for node in ast.walk(function))
    uses = Counter(name for node in nodes if (name := name_in(node)) and (name in known or type(node) is not ast.Name))
    common = "; ".join(f"__name__.{name}" for name, _ in uses.most_common(ONE_BYTE_NAMES))
    tree.body[:0] = ast.parse(f"if not __name__: {common or 'pass'}").body


def _is_bytecode(node: ast.AST) -> TypeGuard[ast.FunctionDef]:
    return isinstance(node, ast.FunctionDef) and not is_kernel(node)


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


def _chosen(
    names: list[str], choices: Callable[[str], Iterable[str]], namespaces: list[set[str]], alone: set[str]
) -> dict[str, str]:
    """Each in turn takes its first choice that is free in every namespace that has it."""
    taken: list[set[str]] = [set() for _ in namespaces]
    short = {}
    for name in names:
        if places := [used for used, namespace in zip(taken, namespaces, strict=True) if name in namespace]:
            places = taken if name in alone else places
            short[name] = next(filterfalse(set().union(*places).__contains__, choices(name)))
            for used in places:
                used.add(short[name])
    return short


def _numbers(prefix: str, used: Collection[str | None]) -> Iterator[str]:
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
            free = _numbers("_", {*map(name_in, variables), *map(name_in, function.args.args)})
            names = {each.arg: next(free) for each in function.args.args if each.arg not in fixed}
            rename(function.body, names)
            for each in function.args.args:
                each.arg = names.get(each.arg, each.arg)
