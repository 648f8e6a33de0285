"""Runs `main.py`, and the firmware modules that touch the port, against one board's stand-ins."""

from __future__ import annotations

import builtins
import io
import traceback
from functools import cache
from types import CodeType, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

from swinggate_sim.board.console import Poller
from swinggate_sim.board.layout import source_of
from swinggate_sim.board.profiles import TICKS_PERIOD

if TYPE_CHECKING:
    from swinggate_sim.board.board import SimulatedBoard

# The rest of the firmware is handed all that it needs, so every board shares one copy of it.
OWN_MODULES = ("swinggate.boot", "swinggate.console", "swinggate.selftest")
FREE_HEAP = 128 * 1024  # CPython's heap says nothing of a board's


@cache
def _code(module: str) -> CodeType:
    return compile(source_of(module), module, "exec")


class _File(io.StringIO):
    """As in littlefs, what is written lands when the file is closed."""

    def __init__(self, files: dict[str, str], path: str) -> None:
        super().__init__()
        self.files, self.path = files, path

    def close(self) -> None:
        self.files[self.path] = self.getvalue()
        super().close()


class Interpreter:
    def __init__(self, board: SimulatedBoard) -> None:
        self.board = board
        console = board.console
        stream = SimpleNamespace(buffer=console)
        self.builtins = vars(builtins) | {"__import__": self._import, "open": self._open, "print": console.print}
        self.modules: dict[str, Any] = {
            "__main__": ModuleType("__main__"),
            "gc": SimpleNamespace(collect=lambda: None, mem_free=lambda: FREE_HEAP),
            "machine": board.machine,
            "micropython": SimpleNamespace(kbd_intr=console.kbd_intr),
            "os": SimpleNamespace(urandom=board.urandom),
            "plan": SimpleNamespace(**board.plan),
            "rp2": board.machine.rp2,
            "select": SimpleNamespace(poll=lambda: Poller(console), POLLIN=Poller.IN, POLLOUT=Poller.OUT),
            "swinggate": SimpleNamespace(),
            "time": SimpleNamespace(ticks_us=self._ticks_us, sleep_us=board.sleep_us, time=self._time),
        }
        self.modules["sys"] = SimpleNamespace(
            path=[""],
            modules=self.modules,
            platform=board.profile.platform,
            implementation=SimpleNamespace(_machine="a simulated board"),
            stdin=stream,
            stdout=stream,
            print_exception=lambda error: console.print("".join(traceback.format_exception(error)).rstrip()),
        )

    def run_main(self) -> Any:
        """Returns the firmware's Supervisor, in place of the endless loop in which `main.py` would leave it."""
        boot = self._import("swinggate.boot")
        supervisors = []
        boot.run = lambda: supervisors.append(boot.Supervisor())
        self._execute("swinggate_boot.main", self.modules["__main__"])
        return supervisors[0]

    def _import(self, name: str, *rest: Any) -> Any:
        if name in OWN_MODULES and name not in self.modules:
            self.modules[name] = module = ModuleType(name)
            setattr(self.modules["swinggate"], name.rpartition(".")[2], module)
            self._execute(name, module)
        if name not in self.modules:
            self.modules[name] = builtins.__import__(name, fromlist=["*"])
        return self.modules[name]

    def _execute(self, name: str, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self.builtins
        exec(_code(name), vars(module))

    def _open(self, path: str, mode: str = "r") -> io.StringIO:
        if mode == "w":
            return _File(self.board.files, path)
        if path not in self.board.files:
            raise FileNotFoundError(path)
        return io.StringIO(self.board.files[path])

    def _ticks_us(self) -> int:
        return (self.board.first_ticks_us + self.board.microseconds()) % TICKS_PERIOD

    def _time(self) -> int:
        """With no battery, the calendar starts again at each boot: in 2021 on an RP2, and at its epoch on an ESP32."""
        profile = self.board.profile
        return (profile.epoch or 1_609_459_200) - profile.epoch + self.board.microseconds() // 10**6
