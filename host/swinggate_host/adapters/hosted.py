from swinggate_host.adapters.output import Output
from swinggate_host.model.builder import Builder
from swinggate_host.model.code import Call
from swinggate_host.model.parts import PlannedChannel
from swinggate_host.model.views import by_point, channels_of, reading_of, tick_us


class Hosted(Output):
    """Hands every signal to the program that hosts the router. The planner adds it; no gateway file names it."""

    def plan_child(self, builder: Builder, group: str, channels: list[PlannedChannel]) -> None:
        assets = [asset for each in builder.adapters if each.type == "external" for asset in each.produces]
        inputs = {asset.name: reading_of(builder, asset, by_point(asset.recorded), True) for asset in assets}
        call = Call("swinggate.hosting.HostOutput", channels_of(builder, channels), tick_us(builder), inputs)
        builder.add_adapter(call)
