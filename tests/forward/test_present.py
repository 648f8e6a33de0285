"""What a late subscriber to a real Mosquitto learns, and what Home Assistant is told."""

import json
import re
from contextlib import contextmanager
from urllib.parse import unquote

import pytest

from rigs.hosts import EXAMPLES
from rigs.replays import batch_of, gateway_of, run
from rigs.servers import wait_until
from rigs.stores import INVENTORY, store_of, tank_capture
from swinggate_host.forward.home_assistant import discovery
from swinggate_host.forward.target import parse_target
from swinggate_host.forward.to_mqtt import MqttForwarder
from swinggate_host.plan.planner import make_plan
from swinggate_host.serving import simulated_board
from swinggate_host.store import StoredSignal
from swinggate_host.wire.frames import Deframer, Hello
from tests.collector.rig import DOOR, Rig, Sensed, plan_of
from tests.forward.test_command import following, once, sql
from tests.forward.test_sinks import AWKWARD

LEVEL, AVAILABILITY = "swinggate/site/tank/level/latest", "swinggate/site/availability"


@contextmanager
def watching(rig, broker):
    """Yields a function that forwards all there is, by the rig's clock, and gives what is then retained."""
    with MqttForwarder(rig.path, parse_target(broker.url, {}), None, None, None) as forwarder:
        forwarder.store.connection.create_function("unixepoch", 0, lambda: (rig.now_us + rig.offset_us) // 10**6)

        def retained():
            forwarder.refresh()
            while forwarder.send_batch():
                pass
            return broker.retained()

        yield retained


def test_a_late_subscriber_learns_each_value_and_that_a_gateway_is_quiet(tmp_path, mosquitto):
    boards = [Sensed(plan_of(name, actions=DOOR), seed, lambda _: 7) for seed, name in enumerate(["site", "b"])]
    rig = Rig(tmp_path / "site.sqlite", *boards)
    with mosquitto() as broker:
        with watching(rig, broker) as retained:
            rig.run(60, 0.1)
            told = retained()
            assert told[LEVEL] | {"time": told[LEVEL]["time"][:18]} == {
                "time": "2023-11-14T22:14:1",
                "gateway": "site",
                "signal": "tank.level",
                "value": 7,
                "quality": "good",
                "unit": "cm",
            }
            assert told[AVAILABILITY] == "online"
            broker.stop()
            (broker.folder / "mosquitto.db").unlink()
            broker.start()
            assert retained() == told
            rig.unplug()
            rig.run(35, 0.1)
            told = retained()
            assert (told[AVAILABILITY], told[LEVEL]["quality"]) == ("offline", "stale")
            assert told["swinggate/b/availability"] == "online"
            rig.plug("port0", rig.sensed)
            rig.run(10, 0.1)
            assert retained()[AVAILABILITY] == "online"
        wait_until(
            lambda: {broker.retained()[f"swinggate/{name}/availability"] for name in ("site", "b")} == {"offline"}
        )


@pytest.mark.parametrize("level", [lambda _: 7, lambda count: count * count * 7919 % 50], ids=["steady", "busy"])
def test_a_long_latency_is_neither_quiet_nor_a_backlog(tmp_path, mosquitto, level):
    rig = Rig(tmp_path / "site.sqlite", Sensed(plan_of(link='latency = "1m"', actions=DOOR), level=level))
    with mosquitto() as broker, watching(rig, broker) as retained:
        rig.run(65, 0.1)
        for _ in range(5):
            rig.run(50, 0.1)
            told = retained()
            assert (told[AVAILABILITY], told[LEVEL]["quality"]) == ("online", "good")
        rig.unplug()
        rig.run(185, 0.1)
        told = retained()
        assert (told[AVAILABILITY], told[LEVEL]["quality"]) == ("offline", "stale")


def test_a_killed_forwarder_leaves_its_gateway_offline(tmp_path, mosquitto):
    rig = Rig(tmp_path / "site.sqlite")
    rig.run(3)

    def is_online():
        sql(rig.path, "UPDATE boots SET heard_us = unixepoch() * 1000000")
        return broker.retained().get(AVAILABILITY) == "online"

    with mosquitto() as broker:
        with following(rig.path, broker.url):
            wait_until(is_online, 120)
        wait_until(lambda: broker.retained()[AVAILABILITY] == "offline")


@pytest.mark.parametrize(("actions", "restarts"), [(DOOR, 2), ("", 0)], ids=["door", "every sample"])
def test_a_backlog_never_poses_as_the_present_value(tmp_path, mosquitto, actions, restarts):
    """Each sample tells when it was taken, in tenths of a second."""
    plan = plan_of(link='save_interval = "5s"', actions=actions)
    rig = Rig(tmp_path / "site.sqlite", Sensed(plan, level=lambda count: count + count * count * 7919 % 50))
    with mosquitto() as broker, watching(rig, broker) as retained:
        rig.run(10, 0.1)
        retained()
        rig.unplug()
        for _ in range(restarts):
            rig.run(60, 0.1)
            rig.sensed.board.cut_power()
        rig.run(200, 0.1)
        assert retained()[AVAILABILITY] == "offline"
        rig.plug("port0", rig.sensed)
        waiting, seen = bytearray(), set()

        def slow_line(content):
            waiting.extend(content)
            passed = bytes(waiting[:100])
            del waiting[:100]
            return passed

        rig.up = slow_line
        for _ in range(30):
            rig.run(1, 0.1)
            told = retained()
            if told[AVAILABILITY] == "online":
                seen.add(told[LEVEL]["quality"])
                assert told[LEVEL]["value"] is None or told[LEVEL]["value"] > len(rig.sensed.samples) - 350
    assert told[LEVEL]["quality"] == "good" and (actions or "backlog" in seen)


def test_a_category_that_the_last_report_lacks_is_zero(tmp_path, mosquitto):
    states = ["a"] * 100 + ["b"] * 100
    store = store_of(tmp_path, tank_capture(range(200), [1] * 200, states, more=INVENTORY))
    with mosquitto() as broker:
        assert once(store, broker.url) == 0
        told = broker.retained()
    counts = [told[f"swinggate/north/inventory/{name}/latest"]["value"] for name in ("Total", "a", "b")]
    assert counts == [100, 0, 100] and told["swinggate/north/availability"] == "offline"


def test_names_and_labels_stay_text_in_topics_and_discovery(tmp_path, mosquitto):
    names = [name for name in AWKWARD if name.isprintable()] + ["{{ 7 * 7 }}", "a b", "a_b", "~"]
    points = "".join(f'points.{json.dumps(name)}.kind = "text"\n' for name in names)
    batch = batch_of([0], *([name] for name in names))
    capture = run(f'[[input]]\nname = "t"\ntype = "external"\n{points}', t=batch).simulation.contents
    with mosquitto() as broker:
        assert once(store_of(tmp_path, *capture), broker.url, "--home-assistant") == 0
        told = broker.retained()
    configs = {topic: config for topic, config in told.items() if topic.startswith("homeassistant/")}
    assert sorted(config["name"] for config in configs.values()) == sorted(f"t.{name}" for name in names)
    assert len({config["unique_id"] for config in configs.values()}) == len(names)
    for topic, config in configs.items():
        name = config["name"].removeprefix("t.")
        assert re.fullmatch(r"homeassistant/sensor/[\w-]+/[\w-]+/config", topic, re.ASCII)
        assert list(map(unquote, config["state_topic"].split("/"))) == ["swinggate", "test", "t", name, "latest"]
        assert told[config["state_topic"]]["value"] == name and told[config["availability_topic"]] == "offline"
        assert config["value_template"] == "{{ value_json.value }}"


def test_the_pump_house_gets_its_units_and_classes():
    toml = (EXAMPLES / "pump_house.toml").read_text().partition('port = "wifi"')[0]
    board = simulated_board(make_plan(gateway_of(toml)))
    board.run(1)
    about = next(frame for frame in Deframer().feed(board.receive()) if isinstance(frame, Hello)).description
    found = {}
    for channel in about.channels:
        topic, payload = discovery("ha", about, StoredSignal.of(about, channel), "state", "availability")
        keys = ("unit_of_measurement", "device_class", "state_class")
        found[channel.name] = (topic.split("/")[1], *map(json.loads(payload).get, keys))
    assert found == {
        "well.level": ("sensor", "m", "distance", "measurement"),
        "meter.power": ("sensor", "kW", "power", "measurement"),
        "meter.energy": ("sensor", "kWh", "energy", "total_increasing"),
        "flow.volume": ("sensor", "m³", "water", "total_increasing"),
        "flow.volume_rate": ("sensor", "m³/h", "volume_flow_rate", "measurement"),
        "pump.running": ("binary_sensor", None, None, None),
        "high.level": ("binary_sensor", None, "problem", None),
    }
