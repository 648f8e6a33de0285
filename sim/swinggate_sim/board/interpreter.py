"""Runs `main.py`, and the firmware modules that touch the port, against one board's stand-ins."""

from __future__ import annotations

import builtins
import sys
import traceback
from collections import ChainMap
from contextvars import Context
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

from swinggate_sim.board.poller import POLLIN, POLLOUT, Poller
from swinggate_sim.board.start_up import drop_start_up
from swinggate_sim.board.time import SimulatedTime

if TYPE_CHECKING:
    from swinggate_sim.board.board import SimulatedBoard

# The rest of the firmware is handed all that it needs, so every board shares one copy of it.
OWN_MODULES = ("swinggate.boot", "swinggate.console", "swinggate.startup.selftest", "swinggate.startup.trial")
OS_FUNCTIONS = ("ilistdir", "listdir", "mkdir", "remove", "rename", "rmdir", "stat", "statvfs")
FREE_HEAP = 128 * 1024  # CPython's heap says nothing of a board's


@cache
def _code(module: str) -> CodeType:
    spec = find_spec(module)
    assert spec and spec.origin
    return compile(Path(spec.origin).read_bytes(), module, "exec")


class Interpreter:
    def __init__(self, board: SimulatedBoard) -> None:
        self.board = board
        self.context = Context()  # in which its passes run
        console, filesystem = board.console, board.filesystem
        self.builtins = vars(builtins) | {"__import__": self._import, "open": filesystem.open, "print": console.print}
        self.modules: dict[str, Any] = {
            "__main__": ModuleType("__main__"),
            "gc": SimpleNamespace(collect=lambda: None, mem_free=lambda: FREE_HEAP),
            "machine": board.machine,
            "micropython": SimpleNamespace(kbd_intr=console.kbd_intr, const=int),
            "os": SimpleNamespace(urandom=board.urandom, **{name: getattr(filesystem, name) for name in OS_FUNCTIONS}),
            "rp2": board.machine.rp2,
            "select": SimpleNamespace(poll=lambda: Poller(board), POLLIN=POLLIN, POLLOUT=POLLOUT),
            "swinggate.startup": SimpleNamespace(),
            "time": SimulatedTime(board),
        }
        if board.radio:
            self.modules |= board.radio.boot(board)
        self.modules["sys"] = SimpleNamespace(
            path=[""],
            modules=ChainMap(self.modules, sys.modules),
            platform=board.profile.platform,
            implementation=board.implementation,
            stdin=console,
            stdout=console,
            print_exception=lambda error: console.print("".join(traceback.format_exception(error)).rstrip()),
        )

    def run_main(self) -> Any:
        """Returns the firmware's Supervisor, if `main.py` starts one, in place of its endless loop."""
        boot = self._import("swinggate.boot")
        supervisors = []
        boot.run = lambda *on_trial: supervisors.append(boot.Supervisor(*on_trial))
        boot._forget_start_up = self._forget_start_up
        self._execute(_code("swinggate_boot.main"), self.modules["__main__"])
        self.board.load_release(self.modules["sys"].path[0])
        self.modules["plan"] = SimpleNamespace(**self.board.plan)
        return supervisors[0] if supervisors else None

    def lend_plugins(self) -> None:
        """The firmware imports a plug-in by name, and must get the copy that has this board's `machine`."""
        for name, path in self.board.plugins.items():
            if name not in self.modules:
                code = compile(path.read_text(encoding="utf-8-sig"), path, "exec")
                self.modules[name] = self._execute(code, ModuleType(name))
            sys.modules[name] = self.modules[name]

    def _forget_start_up(self) -> None:
        if not self.board.plugins:
            drop_start_up(sys.modules.copy() | self.modules)

    def _import(self, name: str, *rest: Any) -> Any:
        if name in OWN_MODULES and name not in self.modules:
            self.modules[name] = self._execute(_code(name), ModuleType(name))
        return self.modules.get(name) or builtins.__import__(name, *rest)

    def _execute(self, code: CodeType, module: ModuleType) -> ModuleType:
        vars(module)["__builtins__"] = self.builtins
        exec(code, vars(module))
        return module
