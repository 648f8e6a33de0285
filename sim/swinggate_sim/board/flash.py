"""The part of a NOR flash chip that holds the filesystem. It outlives a board's boots."""

from collections import Counter
from collections.abc import Callable
from random import Random

BLOCK, PAGE = 4096, 256
PICO_SIZE, PICO_W_SIZE = 1408 * 1024, 848 * 1024
# A Winbond W25Q's typical and longest times. How often the longest comes is a guess.
PAGE_SECONDS, ERASE_SECONDS, SLOW_ERASE_SECONDS = 0.0004, 0.045, 0.4
SLOW_ERASE_SHARE = 0.02
_ERASED = b"\xff" * BLOCK


class PowerFailure(BaseException):
    """Unwinds the firmware when the power fails under it."""


class Flash:
    """`contents` is the size of a blank one, or an `image()`.

    With `erase_seconds` every erase takes just that long, and with 0 programs take no time either.
    """

    def __init__(
        self, contents: int | bytes = PICO_SIZE, *, erase_seconds: float | None = None, seed: int | str = 0
    ) -> None:
        image = b"" if isinstance(contents, int) else contents
        self.block_count = (contents if isinstance(contents, int) else len(contents)) // BLOCK
        self.erase_seconds = erase_seconds
        self.programs = self.erases = 0
        self.wear: Counter[int] = Counter()  # erases, by block
        self.worn_out: set[int] = set()  # blocks that silently stay as they are
        self.seconds_off = 0.0  # after the power failure that is to come
        self._blocks = {at // BLOCK: image[at : at + BLOCK] for at in range(0, len(image), BLOCK)}
        self._random = Random(f"flash {seed}")
        self._failing_operation = 0

    @property
    def operations(self) -> int:
        return self.programs + self.erases

    def image(self) -> bytes:
        return b"".join(self.read(block) for block in range(self.block_count))

    def fail_power(self, operation: int, seconds_off: float = 0) -> None:
        """The power fails in the middle of this program or erase from now. The next is 1, and 0 is none."""
        self._failing_operation, self.seconds_off = self.operations + operation, seconds_off

    def damage(self, address: int, count: int = 1) -> None:
        """Inverts bytes. `image().find` gives the address of some known content."""
        for block, offset in (divmod(each, BLOCK) for each in range(address, address + count)):
            self._replace(block, offset, bytes([self.read(block)[offset] ^ 0xFF]))

    def read(self, block: int) -> bytes:
        return self._blocks.get(block, _ERASED)

    def program(self, block: int, offset: int, content: bytes, wait: Callable[[float], None] | None) -> None:
        """It can only clear bits. With no `wait`, it is a test's own doing: instant, uncounted and never cut."""
        before = self.read(block)[offset : offset + len(content)]
        after = (int.from_bytes(before) & int.from_bytes(content)).to_bytes(len(content))
        if wait:
            self.programs += 1
            pages = (offset + len(content) - 1) // PAGE - offset // PAGE + 1
            self._take_time(block, offset, after, 0 if self.erase_seconds == 0 else pages * PAGE_SECONDS, wait)
        self._write(block, offset, after)

    def erase(self, block: int, wait: Callable[[float], None] | None) -> None:
        if wait:
            self.erases += 1
            self.wear[block] += 1
            seconds = self.erase_seconds
            if seconds is None:
                seconds = SLOW_ERASE_SECONDS if self._random.random() < SLOW_ERASE_SHARE else ERASE_SECONDS
            self._take_time(block, 0, _ERASED, seconds, wait)
        self._write(block, 0, _ERASED)

    def _take_time(self, block: int, offset: int, after: bytes, seconds: float, wait: Callable[[float], None]) -> None:
        if self.operations != self._failing_operation:
            wait(seconds)
            return
        # Some bytes are done, in the next few only some bits, and the rest are untouched.
        done = self._random.randrange(len(after))
        wait(seconds * done / len(after))
        pairs = zip(self.read(block)[offset + done :], after[done : done + 16], strict=False)
        torn = bytes(old ^ (old ^ new) & self._random.getrandbits(8) for old, new in pairs)
        self._write(block, offset, after[:done] + torn)
        raise PowerFailure

    def _write(self, block: int, offset: int, content: bytes) -> None:
        if block not in self.worn_out:
            self._replace(block, offset, content)

    def _replace(self, block: int, offset: int, content: bytes) -> None:
        old = self.read(block)
        self._blocks[block] = old[:offset] + content + old[offset + len(content) :]
