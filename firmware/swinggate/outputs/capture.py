"""Frames for a replay: each is filled, and handed at once to a port that takes everything."""

from swinggate.outputs.frames import FrameOutput


class Capture(FrameOutput):
    """The hosting program sets `sink`, which takes a buffer and a length, before the router starts."""

    def sink(self, buffer: bytearray, length: int) -> None:
        raise NotImplementedError

    def start(self) -> None:
        super().start()
        self.sink(self.wire.buffer, self.build_hello())

    def seal(self) -> None:
        super().seal()
        self.drain()

    def drain(self) -> None:
        self._send_labels()
        while self.queue.frames:
            self.sink(self.wire.buffer, self.build_data())
            self.queue.free()

    def close(self) -> None:
        """The last hello has the final counts, so a decoder can tell what is missing."""
        self.seal()
        self.drain()
        self.sink(self.wire.buffer, self.build_hello(True))
        self._send_labels()

    def _send_labels(self) -> None:
        while length := self.build_label():
            self.sink(self.wire.buffer, length)
