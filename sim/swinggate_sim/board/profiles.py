"""The ways in which chips differ."""

from dataclasses import dataclass, replace

TICKS_PERIOD = 1 << 30


@dataclass(frozen=True)
class Profile:
    platform: str
    epoch: int  # seconds from 1970 to where `time.time()` counts from
    first_date: int  # and to what the calendar says at boot
    id_size: int
    input_ring: int  # bytes of stdin
    has_usb: bool  # USB holds a sender back, either way. A UART drops what there is no room for.
    longest_watchdog_ms: int
    boot_noise: bytes
    uart_fifo: int = 0  # bytes, where stdout goes to a UART as well as to any USB. Then a poll always says writable.
    scheduler_tick_us: int = 1  # every wait ends on one
    holds_full_packets: bool = False  # the host sees a whole USB packet only once a shorter one follows


RP2 = Profile("rp2", 0, 1_609_459_200, 8, 511, True, 8388, b"")
ESP32 = Profile(
    "esp32",
    946_684_800,
    946_684_800,
    6,
    259,
    False,
    2**30,
    b"\xf8\x00\xfe\x1c\x00ets Jul 29 2019 12:21:46\r\n\r\nrst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)\r\n"
    b"mode:DIO, clock div:2\r\nload:0x3fff0030,len:4892\r\nentry 0x400805b0\r\n",
    uart_fifo=128,
    scheduler_tick_us=10_000,
)
ESP32_S3 = replace(ESP32, has_usb=True)
ESP32_C3 = replace(ESP32, has_usb=True, holds_full_packets=True)


def profile_of(chip: str) -> Profile:
    return {"esp32": ESP32, "esp32s3": ESP32_S3, "esp32c3": ESP32_C3}.get(chip, RP2)
