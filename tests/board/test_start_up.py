"""A board drops its start-up code, and the simulated board must not let the firmware use that."""

import ast
from pathlib import Path

import pytest

import swinggate
from rigs.hosts import SimulatedHost
from swinggate.core.clock import Clock
from swinggate.inputs.records import RecordInput
from swinggate.outputs.link import Link
from swinggate.ports import Port
from swinggate.shim import DroppedCodeError

GATEWAY = '[[input]]\ntype = "text"\nrx = 1\npoints.a = {}\n'


def reconnect(adapter):
    adapter.connect(adapter.port, adapter.options, 64, 0)


@pytest.mark.parametrize(
    ("planted", "named"),
    [
        (reconnect, "RecordInput.connect"),
        (lambda _: Clock(int, 1), "Clock.__init__"),
        (lambda _: Port(), "Port.__init__"),
    ],
)
def test_a_running_board_refuses_start_up_code(monkeypatch, planted, named):
    host = SimulatedHost(GATEWAY)
    monkeypatch.setattr(RecordInput, "poll", planted)
    with pytest.raises(DroppedCodeError, match=f"{named} is start-up code"):
        host.run(1)


def test_it_is_gone_before_the_first_adapter_starts(monkeypatch):
    monkeypatch.setattr(RecordInput, "start", reconnect)
    with pytest.raises(DroppedCodeError):
        SimulatedHost(GATEWAY)


def is_dropped(node):
    if isinstance(node, ast.ClassDef):
        return "BaseException" not in map(ast.unparse, node.bases)
    is_function = isinstance(node, ast.FunctionDef)
    return is_function and (node.name == "__init__" or "start_up" in map(ast.unparse, node.decorator_list))


def late_uses(sources):
    """Each (module, function, name) where code that outlasts start-up names a class or a function that does not."""
    trees = {module: ast.parse(source) for module, source in sources.items()}
    dropped = {node.name for tree in trees.values() for node in tree.body if is_dropped(node)}
    for module, tree in trees.items():
        bound = {node.name for node in tree.body if is_dropped(node)}
        bound |= {each.name for node in tree.body if isinstance(node, ast.ImportFrom) for each in node.names} & dropped
        members = [each for node in tree.body for each in (node.body if isinstance(node, ast.ClassDef) else [node])]
        for function in (node for node in members if isinstance(node, ast.FunctionDef) and not is_dropped(node)):
            local = {each.arg for each in function.args.args}
            named = {each.id for line in function.body for each in ast.walk(line) if isinstance(each, ast.Name)}
            yield from ((module, function.name, name) for name in named & bound - local)


def test_no_running_code_names_what_boot_drops():
    """A simulated board sees only calls, and only those that a test reaches. On a real one the name itself is None."""
    root = Path(swinggate.__file__).parent
    sources = {path.relative_to(root).as_posix(): path.read_text() for path in root.rglob("*.py")}
    del sources["startup/selftest.py"]  # all of it is unloaded
    sources["planted"] = "from a import Block\ndef poll(block): return isinstance(block, Block)"
    assert set(late_uses(sources)) == {("boot.py", "run", "Supervisor"), ("planted", "poll", "Block")}


def test_other_boards_and_later_boots_still_have_it():
    first, second = SimulatedHost(GATEWAY), SimulatedHost(GATEWAY)
    first.board.cut_power()
    for host in (first, second):
        assert isinstance(host.board.gateway.router.outputs[0], Link)
        assert not any(adapter.errors for adapter in host.health().adapters)
