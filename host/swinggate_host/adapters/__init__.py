"""The settings of each type of adapter: its keys in the gateway file, and how it is planned."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from swinggate_host.model.settings import AdapterSettings

# Role, then `type`, then the module and class here. They load on demand, since building a schema takes a while.
TYPES = {
    "input": {
        "adc": "adc.Adc",
        "digital": "pins.Digital",
        "pulse": "pins.Pulse",
        "text": "text_input.TextInput",
        "nmea": "nmea.Nmea",
        "binary": "binary.Binary",
        "modbus": "modbus.Modbus",
        "external": "external.External",
        "plugin": "plugin.PluginInput",
    },
    "filter": {
        "scale": "scale.ScaleFilter",
        "range": "checks.Range",
        "flatline": "checks.Flatline",
        "shift": "timing.Shift",
        "time": "timing.TimeFromPoint",
        "drop": "drop.Drop",
        "compute": "compute.Compute",
        "label": "label.LabelFilter",
        "plugin": "plugin.PluginFilter",
    },
    "action": {
        "door": "door.Door",
        "inventory": "inventory.Inventory",
        "statistics": "statistics.Statistics",
        "calculation": "calculation.Calculation",
        "sequence": "sequence.Sequence",
        "alarm": "alarm.Alarm",
        "capture": "burst.Burst",
        "plugin": "plugin.PluginAction",
    },
    "output": {
        "link": "link.Link",
        "text": "text_output.TextOutput",
        "plugin": "plugin.PluginOutput",
    },
}


def settings_class(role: str, type_name: str) -> "type[AdapterSettings]":
    module, _, name = TYPES[role][type_name].partition(".")
    found: type[AdapterSettings] = getattr(import_module(f"{__name__}.{module}"), name)
    return found
