"""The board's stdin and stdout, and the cable to the host."""

from collections.abc import Callable

from swinggate_sim.board.profiles import Profile

CTRL_C = 3
UNREAD = 1 << 16  # bytes that the host's driver holds for a program that is not reading
USB_PATIENCE = 0.5  # seconds


class Console:
    def __init__(self, profile: Profile, stall: Callable[[float], None]) -> None:
        self.profile = profile
        self.stall = stall
        self.unread = UNREAD
        self.inbound = bytearray()
        self.outbound = bytearray()
        self.interrupt_character = CTRL_C
        self.interrupted = False
        self.dropped = 0  # bytes from the host

    def restart(self) -> None:
        self.inbound.clear()
        self.interrupt_character, self.interrupted = CTRL_C, False
        self.write(self.profile.boot_noise)

    def arrive(self, sent: bytes) -> None:
        if self.interrupt_character == CTRL_C and CTRL_C in sent:
            self.interrupted = True
            self.inbound.clear()
            sent = sent.rpartition(bytes([CTRL_C]))[2]
        room = len(sent) if self.profile.has_usb else self.profile.input_ring - len(self.inbound)
        self.inbound += sent[:room]
        self.dropped += len(sent[room:])

    def kbd_intr(self, character: int) -> None:
        self.interrupt_character = character

    def readinto(self, buffer: bytearray) -> int:
        count = len(buffer)
        if count > len(self.inbound):
            raise RuntimeError("this read of stdin would block")
        buffer[:] = self.inbound[:count]
        del self.inbound[:count]
        return count

    def is_readable(self) -> bool:
        return bool(self.inbound)

    def is_writable(self) -> bool:
        return not self.profile.has_usb or len(self.outbound) < self.unread

    def write(self, buffer: bytes | bytearray, at: int = 0, count: int | None = None) -> int:
        count = len(buffer) if count is None else count
        room = self.unread - len(self.outbound)
        self.outbound += buffer[at : at + min(count, room)]
        if count > room and self.profile.has_usb:
            self.stall(USB_PATIENCE)
            return room
        return count

    def print(self, *words: object) -> None:
        self.write((" ".join(map(str, words)) + "\n").replace("\n", "\r\n").encode())


class Poller:
    """`select.poll()`, for one of the console's streams."""

    IN, OUT = 1, 4

    def __init__(self, console: Console) -> None:
        self.console = console

    def register(self, stream: object, event: int) -> None:
        self.is_ready = self.console.is_readable if event == self.IN else self.console.is_writable
        self.events = ((stream, event),)

    def ipoll(self, timeout: int) -> tuple[tuple[object, int], ...]:
        return self.events if self.is_ready() else ()
