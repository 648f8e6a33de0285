"""Plans a whole gateway file: each table in turn, then the module that builds the gateway."""

from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase
from fractions import Fraction
from hashlib import sha256
from math import gcd
from pathlib import Path
from typing import get_args

from swinggate.core.clock import TICK_MASK
from swinggate.core.router import BY_ARRIVAL, BY_BLOCK, BY_ROW
from swinggate_common.errors import UserError, suggest
from swinggate_host.gateway_file import Entry, GatewayFile, Header
from swinggate_host.model.builder import BATCH, DEFAULT_RESOLUTION, Builder, Target
from swinggate_host.model.code import HARDWARE, Call, Name, Writer
from swinggate_host.model.parts import PlannedAdapter, Role, Signal
from swinggate_host.model.selectors import Unmatched
from swinggate_host.model.settings import Input
from swinggate_host.plan.passes import Passes, parts_of

RETRY = Fraction(2)  # seconds between attempts to restart an adapter
MICROSECOND = Fraction(1, 10**6)
ON_A_BOARD = Target()
ROUTER = Name("router")


@dataclass
class Plan:
    """`source` is a module with `WATCHDOG` and `build(hardware)`, which returns a Gateway that is not yet started."""

    header: Header
    builder: Builder
    source: str
    digest: str

    @property
    def adapters(self) -> list[PlannedAdapter]:
        return self.builder.running_adapters()


def make_plan(gateway: GatewayFile, target: Target = ON_A_BOARD) -> Plan:
    try:
        builder = _plan_entries(gateway, target, {})
        if builder.wishes or builder.needs:
            # Only now is it known which door each signal has, and so which resolution suits it.
            shared = {signal.name for each in builder.adapters if _calculates(each) for signal in each.reads}
            wishes = {
                name: min(wish, DEFAULT_RESOLUTION) if name in shared else wish for name, wish in builder.wishes.items()
            }
            builder = _plan_entries(gateway, target, wishes | builder.needs)
    except UserError as error:
        raise UserError(f"{gateway.path}: {error}" if gateway.path else str(error)) from None
    if _delivery_order(builder) != BY_BLOCK:
        builder.features.add("WITH_JOINS")
    recorded = [signal for asset in builder.assets for signal in asset.recorded]
    builder.features |= {"WITH_BOOLEANS" for signal in recorded if signal.kind == "boolean"}
    builder.features |= {"WITH_UNSIGNED" for signal in recorded if signal.bias}
    plugins = b"".join(path.read_bytes() for path in builder.plugins.values())
    facts = (gateway.header, [entry.settings for entry in gateway.entries], plugins)
    digest = sha256(f"{facts}{_write(gateway.header, builder)}".encode()).hexdigest()[:12]
    for finish in builder.finishers:
        finish(digest)
    return Plan(gateway.header, builder, _write(gateway.header, builder), digest)


def _calculates(adapter: PlannedAdapter) -> bool:
    return adapter.role != "output" and adapter.type not in ("door", "forward")


def _choose_tick(gateway: GatewayFile, target: Target) -> Fraction:
    periods = [period / MICROSECOND for entry in gateway.entries for period in entry.settings.periods()]
    tick = (
        gateway.header.tick or gcd(1000, *(int(period) if period % 1 == 0 else 1 for period in periods)) * MICROSECOND
    )
    if tick % MICROSECOND or (tick > 1 and not target.replay):
        raise UserError("tick: it must be a whole number of microseconds, from 1us to 1s.")
    return tick


def _plan_entries(gateway: GatewayFile, target: Target, resolutions: dict[str, Fraction]) -> Builder:
    """Again and again, until no signal auto-ranges whose reader cannot take that."""
    fixed: set[tuple[str, str]] = set()
    while (builder := _plan_once(gateway, target, resolutions, set(fixed))).fixed != fixed:
        fixed = builder.fixed
    return builder


def _plan_once(
    gateway: GatewayFile, target: Target, resolutions: dict[str, Fraction], fixed: set[tuple[str, str]]
) -> Builder:
    folder = gateway.path.parent if gateway.path else Path()
    tick = _choose_tick(gateway, target)
    builder = Builder(gateway.header.name, gateway.header.board, tick, folder, target, resolutions, fixed)
    for role in get_args(Role):
        entries = [entry for entry in gateway.entries if entry.role == role]
        if role == "action":
            _plan_producers(builder, [entry for entry in entries if not entry.settings.plans_last])
            entries = [entry for entry in entries if entry.settings.plans_last]
        if role == "output" and target.hosted:
            from swinggate_host.adapters.hosted import Hosted

            entries = [
                *(entry for entry in entries if not entry.implied),
                Entry(role, "host", role, Hosted(type="host")),
            ]
        for entry in entries:
            _plan_entry(builder, entry)
    _refuse_shared_names(builder)
    return builder


def _refuse_shared_names(builder: Builder) -> None:
    visible = [signal for signal in builder.signals if not signal.hidden]
    counts = Counter(signal.name for signal in visible)
    for signal in (signal for signal in reversed(visible) if counts[signal.name] > 1):
        raise UserError(f"{signal.asset.key}: another signal is also named {signal.name!r}. Rename one.")


def _plan_entry(builder: Builder, entry: Entry) -> None:
    builder.role, builder.name, builder.type, builder.key = entry.role, entry.name, entry.settings.type, entry.key
    before = len(builder.assets)
    entry.settings.plan(builder)
    for asset in builder.assets[before:]:
        asset.own_points = len(asset.signals)
    if isinstance(entry.settings, Input):
        signals = [signal for asset in builder.assets[before:] for signal in asset.signals]
        points = [signal.point for signal in signals]
        for name in entry.settings.columns.keys() - {*points, *(signal.name for signal in signals)}:
            raise builder.error(f"columns.{name}", f"this input has no such point. {suggest(name, points)}")


def _plan_producers(builder: Builder, waiting: list[Entry]) -> None:
    """In file order, but an action that names a later one's results waits for it."""
    while waiting:
        unmatched = []
        for entry in waiting:
            try:
                _plan_entry(builder, entry)
            except Unmatched as error:
                unmatched.append(error)
            else:
                waiting.remove(entry)
                break
        else:
            raise _explain_stall(waiting, unmatched)


def _explain_stall(waiting: list[Entry], unmatched: list[Unmatched]) -> UserError:
    path = [0]
    while path.count(path[-1]) == 1:
        wanted = unmatched[path[-1]].wanted.partition(".")[0]
        names = [(entry.name, entry.settings.asset_name) for entry in waiting]
        makers = [index for index, own in enumerate(names) if any(fnmatchcase(name, wanted) for name in own)]
        if not makers or wanted == "*":
            return unmatched[path[-1]]
        path.append(makers[0])
    cycle = [waiting[index] for index in path[path.index(path[-1]) :]]
    loop = " reads ".join(entry.name for entry in cycle)
    return UserError(f"{cycle[0].key}: a routing cycle: {loop}. Make one of them read an input instead.")


def _delivery_order(builder: Builder) -> int:
    ordered = [adapter for adapter in builder.adapters if adapter.needs_order or builder.target != ON_A_BOARD]
    joining = [adapter.consumes for adapter in ordered if len(adapter.consumes) > 1]
    if any(not asset.is_input for assets in joining for asset in assets):
        return BY_ROW
    return BY_ARRIVAL if joining else BY_BLOCK


def _spoilt(adapter: PlannedAdapter) -> list[Signal]:
    """What is bad while an adapter is stopped. A filter that names no points decides the fate of whole readings."""
    if adapter.role == "filter" and not adapter.rewrites:
        return [signal for asset in adapter.consumes for signal in asset.signals]
    return adapter.rewrites


def _write(header: Header, builder: Builder) -> str:
    writer = Writer()
    lines: list[str] = []

    def assign(variable: Name, value: object, attribute: str = "") -> None:
        if value or not attribute:
            lines.append(f"    {variable.text}{attribute} = {writer.render(value)}")

    tick_us = int(builder.tick / MICROSECOND)
    assign(HARDWARE, Call("swinggate.core.clock.Clock", Name("hardware.ticks_us"), tick_us), ".clock")
    for table in builder.tables:
        known = tuple(label.encode() for label in table.known)
        assign(table.variable, Call("swinggate.core.labels.Labels", table.capacity, table.text_size, known))
    adapters = builder.running_adapters()
    readers = {asset: [adapter for adapter in adapters if asset in adapter.consumes] for asset in builder.assets}
    passes = Passes()
    for asset in builder.assets:
        # A replay keeps a spare point, in which it numbers the recording's rows.
        points = len(asset.signals) + (builder.target.replay and asset.is_input)
        shape = points, asset.rows, asset.timeout, points - asset.own_points
        assign(asset.variable, Name(f"{passes.class_for(readers[asset])}{shape}"))
    for adapter in builder.adapters:
        if adapter.call:
            assign(adapter.variable, adapter.call)
            for method, arguments in adapter.setup:
                lines.append(f"    {adapter.variable.text}.{method}{writer.render(arguments)}")
            assign(adapter.variable, tuple(adapter.produces), ".produces")
            assign(adapter.variable, tuple((signal.asset, signal.at) for signal in _spoilt(adapter)), ".rewrites")
    router = Call(
        "swinggate.core.router.Router",
        adapters,
        [adapter for adapter in adapters if adapter.role == "output"],
        [asset for asset in builder.assets if asset.is_input],
        Call("swinggate.core.points.Points", builder.points_capacity),
        _delivery_order(builder),
        min(TICK_MASK, max(1, int(RETRY / builder.tick))),
    )
    assign(ROUTER, router)
    for asset in filter(readers.get, builder.assets):
        assign(asset.variable, tuple(readers[asset]), ".readers")
        assign(asset.variable, parts_of(asset, readers[asset], ROUTER), ".parts")
    polled = [adapter for adapter in adapters if adapter.role in ("input", "output")]
    gateway = writer.render(
        Call(
            "swinggate.core.gateway.Gateway",
            HARDWARE,
            ROUTER,
            polled,
            builder.assets,
            builder.tables,
            int(BATCH * 1000),
        )
    )
    return "\n".join(
        [
            "from swinggate.shim import micropython, ptr8, ptr32",
            *writer.import_lines(),
            f"WATCHDOG = {header.watchdog}",
            *builder.definitions,
            *passes.definitions(),
            "def build(hardware):",
            *writer.early_lines(),
            *lines,
            f"    return {gateway}",
            "",
        ]
    )
