"""What a generated gateway's inputs hear. Plug-in inputs need nothing, and an `external` one stays silent."""

from collections import defaultdict
from random import Random

from swinggate_host.serving import simulated_board
from swinggate_host.simulation.generated_sensors import Talker, generated_sensors

LABELS = ("idle", "running", "stopped", "1.50", "1.5", "Total")
METER_TOTAL = 50_000_000


class Process:
    """A `Measure` whose signals are steady, wander, turn or leap. It remembers all that it said."""

    def __init__(self, seed):
        self.random = Random(f"process {seed}")
        self.said = defaultdict(list)  # by signal: (seconds, quantity, value)
        self.motions = {}
        self.is_wild = self.floods_labels = False

    def __call__(self, quantity, seconds):
        random, said = self.random, self.said[quantity.signal]
        if quantity.kind == "number":
            value = quantity.nearest(self._move(quantity.signal, quantity.point))
        elif quantity.kind == "text" and self.floods_labels:
            value = f"fault{len(said)}"
        elif said and said[-1][1].kind == quantity.kind and random.random() < 0.85:
            value = said[-1][2]
        else:
            value = random.choice(LABELS if quantity.kind == "text" else (False, True))
        said.append((seconds, quantity, value))
        return value

    def _move(self, signal, point):
        random = self.random
        turn = float(point.wrap or 360 * (point.unit == "deg"))
        if signal not in self.motions:
            self.motions[signal] = [random.uniform(5, 40), random.choice((0, 0.02, 0.3, 3)), random.choice((0, 0.01))]
        level, roughness, leaps = motion = self.motions[signal]
        if self.is_wild and random.random() < 0.3:
            return random.uniform(-1, 1) * 10 ** random.randrange(8)
        level += turn / 50 * bool(roughness) if turn else (25 - level) / 50 * bool(roughness)
        motion[0] = level + random.gauss(0, roughness) + (random.uniform(-20, 20) if random.random() < leaps else 0)
        value = motion[0] + random.gauss(0, roughness / 2)
        return value % turn if turn else value + METER_TOTAL * is_meter(point)


def is_meter(point):
    """An energy whose range is not stated, by the file or by an integer's size."""
    is_free = point.model_fields_set.isdisjoint({"min", "max", "resolution", "add", "wrap"})
    return point.unit == "kWh" and is_free and getattr(point, "type", "f32") == "f32"


def any_pin(pin, seconds):
    """Edges that come and go, at a rate that depends on the pin, whichever input a deploy gives it to."""
    return int((seconds // 10 * 6 + min(seconds % 10, 6)) * (0.7, 3, 40)[pin % 3])


def fed_board(gateway, plan, seed=0, **options):
    """A simulated board with a sensor on each input, and a host on its first link."""
    link = plan.builder.streams[0].output
    wiring = {"uart": generated_sensors(gateway, plan, Process(seed)), "host_uart": plan.builder.pins.uart_of(link.key)}
    return simulated_board(plan, pins=any_pin, **(wiring | options))


def uart_recordings(gateway, plan, seconds, seed=0):
    """By UART, the bytes of each sensor that talks unasked: for the emulated Pico's `uart` file, say."""
    return {
        uart: b"".join(feed.record(turn * feed.period) for turn in range(int(seconds / feed.period)))
        for uart, feed in generated_sensors(gateway, plan, Process(seed)).items()
        if isinstance(feed, Talker)
    }
