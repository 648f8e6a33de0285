"""The board's stdin and stdout, and the cable to the host."""

from collections.abc import Callable

from swinggate_sim.board.poller import POLLIN
from swinggate_sim.board.profiles import Profile

CTRL_C = 3
UNREAD = 1 << 16  # bytes that the host's driver holds for a program that is not reading
USB_PATIENCE = 0.5  # seconds
PACKET = 64
UART_BYTES_A_SECOND = 11520


class SimulatedConsole:
    def __init__(self, profile: Profile, stall: Callable[[float], None], seconds: Callable[[], float]) -> None:
        self.buffer = self  # of `sys.stdin` and `sys.stdout`
        self.profile = profile
        self.stall = stall
        self.seconds = seconds
        self.unread = UNREAD
        self.inbound = bytearray()
        self.held_back = bytearray()  # by USB, until `inbound` has room
        self.outbound = bytearray()
        self.unfinished = bytearray()  # whole packets, which the host's driver has not passed on
        self.uart_empty_at = 0.0  # in `seconds`
        self.interrupt_character = CTRL_C
        self.interrupted = False
        self.dropped = 0  # bytes from the host

    def restart(self) -> None:
        self.inbound.clear()
        self.held_back.clear()
        self.interrupt_character, self.interrupted = CTRL_C, False
        self._deliver(self.profile.boot_noise)

    def arrive(self, sent: bytes) -> None:
        """A UART notices Ctrl-C whatever the ring holds. On USB, it waits its turn behind the other bytes."""
        waiting = self.held_back
        waiting += sent
        while True:
            room = self.profile.input_ring - len(self.inbound)
            at = waiting.find(CTRL_C, 0, room if self.profile.has_usb else None)
            if at < 0 or self.interrupt_character != CTRL_C:
                break
            self.interrupted = True
            self.inbound.clear()
            del waiting[: at + 1]
        self.inbound += waiting[:room]
        del waiting[:room]
        if not self.profile.has_usb:
            self.dropped += len(waiting)
            waiting.clear()

    def kbd_intr(self, character: int) -> None:
        self.interrupt_character = character

    def readinto(self, buffer: bytearray) -> int:
        count = len(buffer)
        if count > len(self.inbound):
            raise RuntimeError("this read of stdin would block")
        buffer[:] = self.inbound[:count]
        del self.inbound[:count]
        if self.held_back:
            self.arrive(b"")
        return count

    def frame_number(self) -> int:
        """A USB host starts a frame every millisecond."""
        return int(self.seconds() * 1000) % 2048

    def ioctl(self, request: int, events: int) -> bool:
        return self.is_readable() if events == POLLIN else self.is_writable()

    def is_readable(self) -> bool:
        return bool(self.inbound)

    def is_writable(self) -> bool:
        return bool(self.profile.uart_fifo) or len(self.outbound) < self.unread

    def write(self, buffer: bytes | bytearray, at: int = 0, count: int | None = None) -> int:
        count = len(buffer) if count is None else count
        if self.profile.uart_fifo:
            self._wait_for_uart(count)
        self.unfinished += buffer[at : at + count]
        if self.profile.holds_full_packets and not count % PACKET:
            return count
        lost = self._deliver(bytes(self.unfinished))
        self.unfinished.clear()
        if lost and self.profile.has_usb:
            self.stall(USB_PATIENCE)
        return count if self.profile.uart_fifo else count - lost

    def _deliver(self, content: bytes) -> int:
        """Returns how many bytes the host had no room for."""
        room = self.unread - len(self.outbound)
        self.outbound += content[:room]
        return len(content[room:])

    def _wait_for_uart(self, count: int) -> None:
        self.uart_empty_at = max(self.uart_empty_at, self.seconds()) + count / UART_BYTES_A_SECOND
        while (self.uart_empty_at - self.seconds()) * UART_BYTES_A_SECOND > self.profile.uart_fifo:
            self.stall(self.profile.scheduler_tick_us / 1e6)

    def print(self, *words: object) -> None:
        self.write((" ".join(map(str, words)) + "\n").replace("\n", "\r\n").encode())
