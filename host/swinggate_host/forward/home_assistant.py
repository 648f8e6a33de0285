"""Home Assistant's MQTT discovery. It drops a sensor whose unit is not one that it lists for the sensor's class."""

import json
import re
from hashlib import sha256

from swinggate_host.store import StoredSignal
from swinggate_host.wire.description import Description

# Units that say what is measured. Others, such as %, g or K, go without a class.
CLASSES = {
    unit: device_class
    for device_class, units in {
        "apparent_power": "VA kVA",
        "current": "mA A",
        "distance": "mm cm m km in ft",
        "energy": "Wh kWh MWh kJ MJ GJ",
        "frequency": "Hz kHz MHz",
        "illuminance": "lx",
        "irradiance": "W/m²",
        "power": "mW W kW MW",
        "pressure": "Pa hPa kPa mbar bar mmHg inHg psi",
        "reactive_energy": "varh kvarh",
        "reactive_power": "var kvar",
        "speed": "mm/s m/s km/h kn mph",
        "temperature": "°C °F",
        "voltage": "mV V kV",
        "volume_flow_rate": "m³/h m³/min m³/s ft³/min L/h L/min L/s gal/h gal/min",
        "volume_storage": "m³ ft³ L gal",
        "weight": "kg lb",
    }.items()
    for unit in units.split()
}
SPELLINGS = {"degC": "°C", "degF": "°F", "deg": "°", "l": "L", "m3": "m³", "ft3": "ft³", "m2": "m²", "ug": "μg"}


def discovery(
    prefix: str, about: Description, signal: StoredSignal, state_topic: str, availability_topic: str
) -> tuple[str, str]:
    """The topic and the payload. No name or label is ever part of a template."""
    device, entity = f"swinggate_{_id(signal.gateway)}", _id(signal.name)
    config = {
        "name": signal.name,
        "unique_id": f"{device}_{entity}",
        "state_topic": state_topic,
        "value_template": "{{ value_json.value }}",  # a gap gives None, which it takes for unknown
        "availability_topic": availability_topic,
        "device": {"identifiers": [device], "name": signal.gateway, "manufacturer": "Swinggate", "model": about.board},
        "origin": {"name": "Swinggate"},
    }
    if signal.kind == "boolean":
        config |= {"payload_on": "1", "payload_off": "0"}
        config |= {"device_class": "problem"} if signal.channel.alarm else {}
    elif signal.kind == "number":
        config |= _measure(signal)
    component = "binary_sensor" if signal.kind == "boolean" else "sensor"
    return f"{prefix}/{component}/{device}/{entity}/config", json.dumps(config, separators=(",", ":"))


def _measure(signal: StoredSignal) -> dict[str, str]:
    unit = "/".join(SPELLINGS.get(part, part) for part in signal.unit.split("/"))
    device_class, state_class = CLASSES.get(unit, ""), "measurement"
    if signal.channel.from_boot or device_class.endswith("energy"):
        state_class = "total_increasing"  # which takes a fall for a new start from 0
        if device_class == "volume_storage":
            device_class = "gas" if re.search("(?<![a-z])gas", signal.name.lower()) and unit != "gal" else "water"
        elif not device_class.endswith(("energy", "distance", "weight")):
            device_class = ""
    elif unit == "°" and signal.wrap == 360:
        state_class = "measurement_angle"
    found = {"unit_of_measurement": unit, "device_class": device_class, "state_class": state_class}
    return {key: value for key, value in found.items() if value}


def _id(name: str) -> str:
    """In the few characters that it allows, and different for any two names."""
    return f"{re.sub('[^A-Za-z0-9]+', '_', name)[:40]}_{sha256(name.encode()).hexdigest()[:10]}"
