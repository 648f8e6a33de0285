"""A user's own adapter. Planning reads its file, and never runs it."""

import ast
from decimal import Decimal
from fractions import Fraction
from hashlib import sha256
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from swinggate_common.errors import suggest
from swinggate_host.adapters.concentrating import Concentrating, child_name, in_frame
from swinggate_host.adapters.link import plan_capture
from swinggate_host.adapters.output import Output
from swinggate_host.adapters.stalls import if_stalled, note_short_period
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import Call
from swinggate_host.model.parts import Asset, PlannedChannel, Signal
from swinggate_host.model.settings import AdapterSettings, DeclaredPoint, Input, Period, Selecting, Text, by_asset
from swinggate_host.model.views import by_point, channels_of, reading_of, tick_us

LARGEST_PLUGIN = 1 << 18
OWN_HEAP = 1000  # a guess at the plug-in's state
FRAME_KEYS = Concentrating.model_fields.keys() - Selecting.model_fields.keys() - {"group_by"}


class _Plugin(AdapterSettings):
    file: Text
    """Its Python file, from the gateway file's folder."""
    class_name: Text | None = Field(None, alias="class")
    """Its class. The default is the file's only subclass of `Plugin`."""
    options: dict[str, Any] = {}
    """Given to it as `self.options`."""

    def loader(self, builder: Builder, *methods: str) -> tuple[Call, str]:
        """What makes an instance, and which of these methods its class has."""
        path = builder.folder / self.file
        try:
            if not path.is_file() or path.stat().st_size > LARGEST_PLUGIN:
                raise builder.error("file", f"{path} is not a file of 256 KB or less. Check its name.")
            source = path.read_text(encoding="utf-8-sig")
            tree = ast.parse(source, path)
        except OSError as error:
            raise builder.error("file", f"cannot read {path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise builder.error("file", f"{path} is not UTF-8, which MicroPython needs. Save it as UTF-8.") from None
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise builder.error("file", f"{path} is not valid Python: {error}. Mend it.") from None
        classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
        name = self._class_name(builder, classes)
        method = next((method for method in methods if method in _members(name, classes)), None)
        if method is None:
            raise builder.error("file", f"{name} has no method {' or '.join(map(repr, methods))}. Add one.")
        module = f"plugin_{sha256(source.encode()).hexdigest()[:12]}"
        if not (builder.target.replay and builder.role == "input"):
            builder.plugins[module] = path
        return Call("swinggate.plugin.Loader", module, name, _literal(builder, self.options, "options")), method

    def _class_name(self, builder: Builder, classes: dict[str, ast.ClassDef]) -> str:
        plugins = [name for name in classes if "Plugin" in _members(name, classes)]
        if not plugins:
            raise builder.error("file", f"{self.file} has no class that derives from `swinggate.plugin.Plugin`.")
        if self.class_name in plugins or (self.class_name is None and len(plugins) == 1):
            return self.class_name or plugins[0]
        problem = f"there is no plug-in {self.class_name!r}" if self.class_name else "missing"
        raise builder.error("class", f"{problem}. {suggest(self.class_name or '', plugins)}")


def _members(name: str, classes: dict[str, ast.ClassDef]) -> set[str]:
    """The names of a class's methods and ancestors, as far as its file shows."""
    if name not in classes:
        return {name}
    others = {other: node for other, node in classes.items() if other != name}
    bases = [ast.unparse(base).rpartition(".")[2] for base in classes[name].bases]
    own = {node.name for node in classes[name].body if isinstance(node, ast.FunctionDef)}
    return own.union(*(_members(base, others) for base in bases))


def _literal(builder: Builder, value: object, key: str) -> object:
    match value:
        case dict():
            return {name: _literal(builder, item, f"{key}.{name}") for name, item in value.items()}
        case list():
            return [_literal(builder, item, key) for item in value]
        case Decimal() | float() if float(value) - float(value) == 0:
            return float(value)
        case str() | int():
            return value
    raise builder.error(key, f"{value} is not a text, a finite number, true or false. Put it in quotes.")


class PluginInput(_Plugin, Input):
    """Your own input: a class with `read(reading)`. In a replay, a recording stands in for it."""

    type: Literal["plugin"]
    points: dict[str, DeclaredPoint]
    """Its points, by name."""
    period: Period | None = None
    """How often it is asked for a reading. The default is at every pass of the loop."""

    def periods(self) -> list[Fraction]:
        return [self.period] if self.period else []

    def plan(self, builder: Builder) -> None:
        loader, _ = self.loader(builder, "read")
        asset = builder.add_asset(self.asset_name, self.period)
        signals = [point.add_to(builder, asset, name) for name, point in self.points.items()]
        self.finish_asset(builder, asset, max(Fraction(1), 3 * self.period) if self.period else None)
        period = builder.ticks(self.period, "period") if self.period else 0
        reading = reading_of(builder, asset, by_point(signals), True)
        call = Call("swinggate.inputs.plugin.PluginInput", loader, reading, period)
        builder.add_adapter(call, produces=[asset], counters=["missed"], heap=OWN_HEAP)
        if every := self.period:
            if_stalled(builder, lambda name: note_short_period(builder, name, every))


class PluginFilter(_Plugin, Selecting):
    """Your own filter: a class with `process(reading)`. While it is stopped, the selected points are bad."""

    type: Literal["plugin"]
    points: dict[str, DeclaredPoint] = {}
    """New points that it adds to each selected asset."""

    def plan(self, builder: Builder) -> None:
        assets = by_asset(self.select(builder))
        loader, _ = self.loader(builder, "process")
        added = {}
        for asset, own in assets.items():
            new = [point.add_to(builder, asset, name) for name, point in self.points.items()]
            added[asset] = [signal.at for signal in new]
            own += new
        signals = [signal for own in assets.values() for signal in own]
        for signal in signals:
            signal.rewritten = True
        readings = {asset: reading_of(builder, asset, by_point(own), True) for asset, own in assets.items()}
        whole = [asset for asset, own in assets.items() if len(own) == len(by_point(asset.signals))]
        call = Call("swinggate.filters.plugin.PluginFilter", loader, readings, whole, added)
        builder.add_adapter(
            call, reads=signals, rewrites=signals, counters=["dropped"], heap=OWN_HEAP, knows_decades=True
        )


class PluginAction(_Plugin, Concentrating):
    """Your own action: a class with `process(reading, result)`, or with `process_frame(frame, index, result)`."""

    knows_decades: ClassVar[bool] = True

    type: Literal["plugin"]
    points: dict[str, DeclaredPoint] = {}
    """The points of its results, an asset with this adapter's name."""

    def plan(self, builder: Builder) -> None:
        groups = self.groups(builder, self.select(builder))
        loader, method = self.loader(builder, "process_frame", "process")
        for key in sorted(FRAME_KEYS & self.model_fields_set) if method == "process" else ():
            raise builder.error(key, "this is for a plug-in that has `process_frame`. Add that, or remove the key.")
        for group, signals in groups.items():
            plan_child = self._plan_readings if method == "process" else self._plan_frames
            plan_child(builder, child_name(self.asset_name, group), signals, loader)

    def _plan_readings(self, builder: Builder, name: str, signals: list[Signal], loader: Call) -> None:
        results = builder.add_asset(name) if self.points else None
        readings = {asset: reading_of(builder, asset, by_point(own), False) for asset, own in by_asset(signals).items()}
        call = Call("swinggate.actions.plugin.PluginAction", loader, readings, self._result(builder, results))
        builder.add_adapter(
            call, reads=signals, produces=[results] if results else [], heap=OWN_HEAP, knows_decades=True
        )

    def _plan_frames(self, builder: Builder, name: str, signals: list[Signal], loader: Call) -> None:
        results = self.add_results(builder, name, signals) if self.points else None
        frame = reading_of(builder, None, {signal.name: signal for signal in in_frame(signals)}, False)
        result = self._result(builder, results)
        planned = self.add_concentrator(builder, "swinggate.actions.frame_plugin.FramePlugin", signals, results)
        planned.setup.append(("run", (loader, frame, result)))
        planned.heap += OWN_HEAP

    def _result(self, builder: Builder, results: Asset | None) -> Call:
        signals = [point.add_to(builder, results, name) for name, point in self.points.items() if results]
        return reading_of(builder, results, by_point(signals), True)


class PluginOutput(_Plugin, Output):
    """Your own output: a class with `write(point)`. It runs in a replay too."""

    type: Literal["plugin"]
    queue_points: Annotated[int, Field(ge=1, le=1 << 20)] = 128
    """How many points can wait while it is busy or stopped, at 28 bytes each. Then the oldest go."""

    def plan_child(self, builder: Builder, group: str, channels: list[PlannedChannel]) -> None:
        loader, _ = self.loader(builder, "write")
        arguments = (loader, channels_of(builder, channels), tick_us(builder), self.queue_points)
        call = Call("swinggate.outputs.plugin.PluginOutput", *arguments)
        builder.add_adapter(call, counters=["dropped points"], heap=OWN_HEAP).sends = channels
        if builder.target.replay:
            plan_capture(builder, channels)
