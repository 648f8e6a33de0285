"""Finds the signals that a filter's expression names, and brings other assets' latest values to its rows."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

from swinggate.filters import latest as slots
from swinggate_common.errors import suggest
from swinggate_host.model.builder import MOST_ERAS, Builder
from swinggate_host.model.code import Call, Name, Words
from swinggate_host.model.parts import HIDDEN, Asset, Signal
from swinggate_host.model.selectors import Unmatched, find_signal
from swinggate_host.model.settings import AdapterSettings, Period, Text
from swinggate_host.model.slots import in_slots, zeroed

PERIODS_FRESH = 3
LEAST_FRESH = Fraction(1)  # seconds


def find_asset(builder: Builder, name: str) -> Asset:
    assets = {asset.name: asset for asset in builder.assets}
    if name not in assets:
        raise Unmatched(f"{builder.where('asset')}: there is no asset {name!r}. {suggest(name, assets)}", name)
    return assets[name]


def own_point(asset: Asset, name: str) -> Signal | None:
    """Where `simulate` keeps an exact copy of a column, that is the one meant."""
    points = {key: signal for signal in asset.signals for key in (signal.name, signal.point)}
    return points.get(HIDDEN + name, points.get(name))


def spare_point(asset: Asset) -> str:
    """A name for a point that only the plan uses."""
    return f"{HIDDEN * 2}{len(asset.signals)}"


@dataclass
class Operands:
    """What a filter's kernels work on."""

    asset: Asset
    signals: dict[str, Signal]  # by name as written; each is a point of `asset`
    reads: list[Signal]
    latest: Call | None
    heap: int

    def add_filter(
        self,
        builder: Builder,
        target: str,
        kernel: Name,
        *arguments: object,
        writes: Signal | None = None,
        counters: tuple[str, ...] = (),
    ) -> None:
        builder.add_adapter(
            Call(f"swinggate.filters.{target}", self.asset, [kernel], self.latest, *arguments),
            reads=self.reads,
            consumes=[self.asset],
            rewrites=[writes] if writes else [],
            counters=counters,
            heap=self.heap,
            knows_decades=True,
        )


class Evaluating(AdapterSettings):
    """A filter with expressions. A signal of another asset stands for its latest value."""

    asset: Text | None = None
    """The asset whose readings it works on. The default is the one that has all the signals named."""
    max_age: Period | Literal["unlimited"] | None = None
    """A latest value older than this is stale. The default is three periods of its input, and at least 1s."""

    def operands(self, builder: Builder, names: dict[str, str], hold: bool, only_with_news: bool = False) -> Operands:
        """`names` gives the key that each is written in. With `hold`, the asset's own points keep their values too."""
        asset = find_asset(builder, self.asset) if self.asset else None
        found = {
            name: (asset and own_point(asset, name)) or find_signal(builder, name, key) for name, key in names.items()
        }
        reads = list(dict.fromkeys(found.values()))
        if not asset:
            assets = {signal.asset for signal in reads} or set(builder.assets)
            if len(assets) != 1:
                raise builder.error("asset", "missing. Say which asset's readings this filter works on.")
            asset = assets.pop()
        held = [signal for signal in reads if hold or signal.asset is not asset]
        blocks = list(dict.fromkeys([asset, *(signal.asset for signal in held)]))
        copies, words = {}, []
        for signal in held:
            place = builder.add_signal(asset, spare_point(asset), hidden=True)
            copies[signal] = replace(signal, asset=asset, at=place.at)
            entry = {slots.SOURCE: blocks.index(signal.asset), slots.POINT: signal.at, slots.COPY: place.at}
            entry[slots.AGE_ERA], entry[slots.AGE_TICK] = self._age(builder, signal)
            words += in_slots(zeroed(slots.HELD) | entry, slots.HELD)
        needs_news = only_with_news and any(signal.asset is asset for signal in held)
        latest = Call("swinggate.filters.latest.Latest", blocks, Words(words), int(needs_news)) if held else None
        signals = {name: copies.get(signal, signal) for name, signal in found.items()}
        return Operands(asset, signals, reads, latest, 4 * len(words))

    def _age(self, builder: Builder, signal: Signal) -> tuple[int, int]:
        source = signal.asset
        if isinstance(self.max_age, Fraction):
            return builder.eras(self.max_age // builder.tick, "max_age")
        if self.max_age is None and source.period:
            return builder.eras(max(PERIODS_FRESH * source.period, LEAST_FRESH // builder.tick), "max_age")
        if self.max_age is None and not source.timeout:
            problem = f"{source.name!r} has no period or timeout, so {signal.name!r} never goes stale"
            builder.warn("max_age", f'{problem}. Give a duration here, or "unlimited".')
        return MOST_ERAS, 0
