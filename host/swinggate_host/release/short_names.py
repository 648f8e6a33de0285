"""Numbers the names that nothing outside their own function or class uses, so that all can share the same few.

MicroPython keeps each distinct name on the heap for good. Those that a traceback shows are left alone.
"""

import ast

MOST_ARGUMENTS = 16  # of a function. Globals are numbered from here on, so that no argument hides one


def numbered(number: int) -> str:
    return f"_{number}"


def shorten_names(tree: ast.Module, users: list[ast.Module]) -> None:
    """Edits a program in place. Its `users` are its other modules, and keep every attribute that they name."""
    nodes = [node for each in (tree, *users) for node in ast.walk(each)]
    keywords = {node.arg for node in nodes if isinstance(node, ast.keyword)}
    for function in (node for node in nodes if isinstance(node, ast.FunctionDef)):
        arguments = [each.arg for each in function.args.args[:MOST_ARGUMENTS]]
        names = {name: numbered(at) for at, name in enumerate(arguments) if name not in keywords and name != "self"}
        for node in (*function.args.args, *function.body):
            rename(node, names)
    theirs = {node.attr for user in users for node in ast.walk(user) if isinstance(node, ast.Attribute)}
    _number_attributes(tree, _shared_attributes(nodes) | theirs)


def rename(node: ast.AST, names: dict[str, str]) -> None:
    """A local that hides one of these is renamed with it, which changes nothing. A class's attribute is left alone."""
    attributes = {each for owner in ast.walk(node) if isinstance(owner, ast.ClassDef) for each in _variables_of(owner)}
    for each in ast.walk(node):
        match each:
            case ast.Name() if each not in attributes:
                each.id = names.get(each.id, each.id)
            case ast.arg():
                each.arg = names.get(each.arg, each.arg)


def _variables_of(owner: ast.ClassDef) -> list[ast.Name]:
    assigned = [node for node in owner.body if isinstance(node, ast.Assign | ast.AnnAssign)]
    return [each for node in assigned for each in ast.walk(node) if isinstance(each, ast.Name) and is_assigned(each)]


def is_assigned(node: ast.Name | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store)


def _shared_attributes(nodes: list[ast.AST]) -> set[str]:
    """Those that are ever named other than as `self.name`."""
    shared = set()
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name("self")):
                pass
            case ast.Attribute(attr=name) | ast.FunctionDef(name=name) | ast.Constant(value=str(name)):
                shared.add(name)
            case ast.ClassDef():
                shared |= {each.id for each in _variables_of(node)}
    return shared


def _number_attributes(tree: ast.Module, shared: set[str]) -> None:
    """A class goes on from its base's numbers."""
    numbers: dict[str, dict[str, str]] = {}
    for owner in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        (base,) = [ast.unparse(each) for each in owner.bases] or ["object"]
        names = numbers[owner.name] = dict(numbers.get(base, {}))
        for node in ast.walk(owner):
            if isinstance(node, ast.Attribute) and node.attr not in shared:
                node.attr = names.setdefault(node.attr, numbered(len(names)))
