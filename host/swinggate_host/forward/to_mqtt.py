"""Forwards to a broker: kept points, and each gateway's present."""

from pathlib import Path

from swinggate_common.terminal import warn
from swinggate_host.forward.delivery import Patience
from swinggate_host.forward.forwarder import Forwarder
from swinggate_host.forward.mqtt import MqttSink, checked_prefix
from swinggate_host.forward.present import PresentReader
from swinggate_host.forward.target import ForwardTarget


class MqttForwarder(Forwarder):
    _sink: MqttSink

    def __init__(
        self, path: Path, target: ForwardTarget, patience: Patience | None, state: Path | None, discovery: str | None
    ) -> None:
        """`discovery` is the prefix of Home Assistant's topics, or None to send it nothing."""
        self._discovery = None if discovery is None else checked_prefix(discovery.strip("/"), "--discovery-prefix")
        super().__init__(path, target, patience, state)
        self._present = PresentReader(self.store)
        self._refused: set[str] = set()

    def refresh(self) -> bool:
        def show() -> set[str]:
            """It reads afresh on each try, since what was present before an outage is not so after it."""
            return {topic for each in self._present.read() for topic in self._sink.show(each, self._discovery)}

        refused = self._delivery.persist(show)
        for topic in sorted(refused - self._refused):
            warn(f"the broker does not allow the size, topic or payload of {topic}.")
        self._refused |= refused
        return False
