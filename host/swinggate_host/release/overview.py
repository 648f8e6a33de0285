"""What `check` says of a plan, as plain data."""

from dataclasses import asdict
from typing import Any, get_args

from swinggate_common.units import format_duration, format_number
from swinggate_host.model.parts import PlannedAdapter, PlannedOutput, Role, Signal
from swinggate_host.plan.outage import cover, spool_size
from swinggate_host.plan.planner import Plan
from swinggate_host.release.budget import Heap, load_of

MOST_LINES_A_SECOND = 700  # about half of the emulated Pico's time


def overview(plan: Plan, heap: Heap) -> dict[str, Any]:
    builder = plan.builder
    outputs = [_output(plan, stream) for stream in builder.streams]
    return {
        "name": plan.header.name,
        "board": builder.board_name,
        "tick": format_duration(builder.tick),
        "plan": plan.digest,
        "routes": _routes(plan),
        "signals": [_signal(plan, signal) for signal in builder.signals if not signal.hidden],
        "heap": {"needed": heap.needed, **asdict(heap)},
        "outputs": outputs,
        "notes": [note for adapter in builder.adapters for note in adapter.notes],
        "warnings": [*builder.warnings, *_warnings(plan, outputs)],
    }


def _routes(plan: Plan) -> list[dict[str, Any]]:
    """One for each table of the file, in the order that data flows."""
    tables: dict[str, list[PlannedAdapter]] = {}
    for adapter in sorted(plan.builder.adapters, key=lambda adapter: get_args(Role).index(adapter.role)):
        if adapter.type != "forward":
            tables.setdefault(adapter.name, []).append(adapter)
    return [_route(plan, children) for children in tables.values()]


def _route(plan: Plan, children: list[PlannedAdapter]) -> dict[str, Any]:
    first = children[0]
    sent = [channel for stream in plan.builder.streams if stream.output in children for channel in stream.channels]
    sent += [channel for child in children for channel in child.sends]
    read = [signal for child in children for signal in child.reads or child.rewrites if not signal.hidden]
    assets = [asset.name for child in children if not (child.reads or child.rewrites) for asset in child.consumes]
    made = [signal.name for signal in plan.builder.signals if signal.source == first.name and not signal.hidden]
    return {
        "name": first.name,
        "role": first.role,
        "type": first.type,
        "children": len(children),
        "reads": list(
            dict.fromkeys([*(each.name for each in read), *assets, *(each.description.name for each in sent)])
        ),
        "makes": made,
    }


def _signal(plan: Plan, signal: Signal) -> dict[str, Any]:
    doors = (
        channel.description
        for channel in plan.builder.channels
        if signal in channel.signals and channel.description.door
    )
    door, period = next(doors, None), signal.asset.period * plan.builder.tick
    low, high = signal.reach
    numbers = {
        "resolution": signal.resolution,
        "min": (low + signal.bias) * signal.resolution,
        "max": (high + signal.bias) * signal.resolution,
    }
    return {
        "name": signal.name,
        "kind": signal.kind,
        "unit": signal.unit,
        **{key: format_number(number) if signal.kind == "number" else None for key, number in numbers.items()},
        "auto_range": signal.auto_range,
        "period": format_duration(period) if period else None,
        "door": door and door.door,
        "deviation": door and door.deviation,
    }


def _output(plan: Plan, stream: PlannedOutput) -> dict[str, Any]:
    load = load_of(plan, stream)
    spool = cover(plan.builder, stream, load.bytes_per_second)
    return {
        "name": stream.output.name,
        "queue_bytes": stream.queue,
        "queue_points": load.queue_points,
        "points_per_second": round(load.points_per_second, 3),
        "bytes_per_second": round(load.bytes_per_second, 3),
        "port_bytes_per_second": stream.bytes_per_second or None,
        "outage_seconds": load.outage and round(load.outage, 3),
        "spool_bytes": spool_size(plan.builder, stream),
        **(spool.facts() if spool else {}),
        "unknown_rates": load.unknown,
    }


def _warnings(plan: Plan, outputs: list[dict[str, Any]]) -> list[str]:
    builder = plan.builder
    warnings = [
        f"{stream.output.key}: at worst it makes {output['bytes_per_second']:,.0f} bytes a second, and its port carries"
        f" {stream.bytes_per_second:,}. Raise `baud`, add a door with a `min_interval`, or sample more slowly."
        for stream, output in zip(builder.streams, outputs, strict=True)
        if 0 < stream.bytes_per_second < output["bytes_per_second"]
    ]
    warnings += [
        f"{stream.output.key}: at worst it writes {output['points_per_second']:,.0f} lines a second, and past"
        f" {MOST_LINES_A_SECOND} the inputs may miss samples. Use a `link`, or add a door with a `min_interval`."
        for stream, output in zip(builder.streams, outputs, strict=True)
        if stream.line_bytes and output["points_per_second"] > MOST_LINES_A_SECOND
    ]
    for stream, output in zip(builder.streams, outputs, strict=True):
        if stream.spool and output["spool_bytes"] < stream.spool.wanted:
            warnings.append(
                f"{stream.output.key}.spool: the {builder.board.title} has room for about"
                f" {output['spool_bytes'] // 1024:,}KB, beside a deploy. It will use what there is."
            )
    warnings += [
        f"the input {name!r} leaves no lull for a flash write: {cause}. In an outage the spool is written only when the"
        " queue is nearly full, so a power cut loses up to a queue, and each write leaves a short gap."
        for name, cause in builder.without_lull.items()
        if any(stream.spool for stream in builder.streams)
    ]
    return warnings + [
        f"{adapter.key}: only a replay or a hosting program feeds an `external` input. Deployed, it stays silent."
        for adapter in builder.adapters
        if adapter.type == "external"
    ]
