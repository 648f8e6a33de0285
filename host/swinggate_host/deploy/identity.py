"""Which board and which MicroPython are on a port, and whether they suit."""

import re
from dataclasses import dataclass

from swinggate_common.errors import UserError
from swinggate_common.terminal import warn
from swinggate_host.deploy.repl import Repl
from swinggate_host.model.boards import Board, board_names, load_board

OLDEST = (1, 25)
HANGS_AN_S3 = (1, 26, 0)
MPY_VERSION = (6, 3)  # of the files that mpy-cross writes
# In the order of their numbers in `sys.implementation._mpy`.
ARCHITECTURES = "none x86 x64 armv6 armv6m armv7m armv7em armv7emsp armv7emdp xtensa xtensawin rv32imc".split()
# A processor with more instructions loads code for one with fewer.
LOADS_ARMV7M = ("armv7em", "armv7emsp", "armv7emdp")
DOWNLOADS = {
    "pico": "RPI_PICO",
    "pico_w": "RPI_PICO_W",
    "pico2": "RPI_PICO2",
    "pico2_w": "RPI_PICO2_W",
    "esp32": "ESP32_GENERIC",
    "esp32s3": "ESP32_GENERIC_S3",
    "esp32c3": "ESP32_GENERIC_C3",
}
FAMILY = re.compile(r"rp\d{4}|esp32([schp]\d+)?")  # builds add to it, as in ESP32-S3-FN8
QUESTION = "(about.name, about.version[:3], getattr(about, '_mpy', 0), getattr(about, '_machine', 'unknown board'))"


@dataclass(frozen=True)
class Identity:
    implementation: str
    version: tuple[int, ...]
    mpy: int
    machine: str  # such as "Raspberry Pi Pico W with RP2040"

    @property
    def release(self) -> str:
        return ".".join(map(str, self.version))

    @property
    def board(self) -> Board | None:
        """Another maker's board counts as the plain one with its chip."""
        title, _, chip = self.machine.rpartition(" with ")
        family = FAMILY.match(chip.lower().replace("-", ""))
        boards = [each for each in map(load_board, board_names()) if family and each.chip == family[0]]
        return next((each for each in boards if each.title == title), boards[0] if boards else None)


def identify(repl: Repl) -> Identity:
    return Identity(*repl.evaluate(QUESTION, "from sys import implementation as about"))


def unique_id_of(repl: Repl) -> bytes:
    unique_id: bytes = repl.evaluate("machine.unique_id()", "import machine")
    return unique_id


def supported_board(identity: Identity, port: str) -> Board:
    board = identity.board
    if identity.implementation != "micropython" or identity.version < OLDEST:
        found = f"{port} has {identity.implementation} {identity.release}"
        raise UserError(f"{found}, and Swinggate needs MicroPython 1.25 or later. {how_to_install(board)}")
    if board and board.chip == "esp32s3" and identity.version == HANGS_AN_S3:
        raise UserError(
            f"{port} has MicroPython {identity.release}, which hangs an ESP32-S3 whenever no computer reads its USB"
            f" port. Install 1.26.1 or later. {how_to_install(board)}"
        )
    if not board:
        raise UserError(f"{port} is a {identity.machine}. Use one of these boards: {', '.join(board_names())}.")
    return board


def architecture_for(identity: Identity, wanted: Board, port: str) -> str:
    """What to compile for. Raises UserError unless this is the gateway file's board, and it can load the result."""
    board = supported_board(identity, port)
    is_named_exactly = identity.machine.startswith(f"{board.title} with ")
    if board.chip != wanted.chip or (is_named_exactly and board != wanted):
        raise UserError(
            f"{port} is a {identity.machine}, but the gateway file is for the {wanted.title}."
            f' Set `board = "{board.name}"` in it, or give another port.'
        )
    if board.chip == "esp32s3" and identity.version < HANGS_AN_S3:
        warn(f"with MicroPython {identity.release}, an S3's own USB port hangs if the host sleeps. Install 1.26.1.")
    number = identity.mpy >> 10 & 15
    native = ARCHITECTURES[number] if number < len(ARCHITECTURES) else "unknown"
    architecture = "armv7m" if native in LOADS_ARMV7M else native
    version = identity.mpy & 255, identity.mpy >> 8 & 3
    if version != MPY_VERSION or architecture not in wanted.architectures:
        raise UserError(
            f"MicroPython {identity.release} on {port} loads .mpy {version[0]}.{version[1]} with native code for"
            f" {native}. Swinggate needs .mpy 6.3 for {' or '.join(wanted.architectures)}, as in the stock builds"
            f" of 1.25 to 1.29. {how_to_install(wanted)}"
        )
    return architecture


def how_to_install(board: Board | None) -> str:
    if not board:
        return "To install MicroPython, follow your board's page at https://micropython.org/download/"
    page = f"https://micropython.org/download/{DOWNLOADS[board.name]}/"
    if board.chip.startswith("rp"):
        return (
            f"To install MicroPython, get the .uf2 file from {page}, hold BOOTSEL as you plug the board in,"
            " and copy the file to the drive that appears."
        )
    address = "0x1000" if board.chip == "esp32" else "0"
    return (
        f"To install MicroPython, get the .bin file from {page}, then run `esptool erase-flash`, which erases"
        f" the board's files too, and `esptool write-flash {address} FILE.bin`."
    )
