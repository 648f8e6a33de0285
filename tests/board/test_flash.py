"""The simulated board's flash and filesystem."""

import errno
import gc

import pytest

from swinggate.startup.trial import ACTIVE
from swinggate_host.release.files import TRIAL
from swinggate_host.serving import simulated_board
from swinggate_sim.board import ESP32, PICO_W_SIZE, RP2, Flash
from swinggate_sim.board.flash import BLOCK, PowerFailure
from tests.board.test_boot import GATEWAY, either_chip, plan_of

OLD, NEW = b"old " * 1500, b"new " * 1500


def board_with(**options):
    return simulated_board(plan_of(GATEWAY), **options)


def save(board, content, path="/log"):
    with board.filesystem.open(path, "wb") as file:
        file.write(content)


def test_files_take_micropythons_forms():
    filesystem = board_with().filesystem
    filesystem.mkdir("/d")
    with filesystem.open("/d/f", "ab") as file:
        assert [file.write(b"abc"), file.write(bytearray(b"defg"), 2), file.write(b"xfgx", 1, 2)] == [3, 2, 2]
    with filesystem.open("/d/f", "r+b") as file:
        buffer = bytearray(4)
        assert (file.readinto(buffer, 3), buffer, file.tell()) == (3, b"abc\0", 3)
        file.write(b"\n")
        assert file.seek(-1, 2) == 6 and file.read() == b"g"
    filesystem.rename("/d/f", "/d/g")
    assert list(filesystem.open("/d/g")) == ["abc\n", "efg"]
    assert list(filesystem.ilistdir("/d")) == [("g", 0x8000, 0, 7)] and filesystem.stat("/d/g")[6] == 7
    with pytest.raises(OSError) as refusal:
        filesystem.rmdir("/d")
    assert refusal.value.errno == errno.ENOTEMPTY


def test_a_full_filesystem_says_so():
    board = board_with(flash=Flash(PICO_W_SIZE, erase_seconds=0))
    size, _, blocks, free, *_ = board.filesystem.statvfs("/")
    assert (size * blocks, free) == (848 * 1024, blocks - 4)
    with pytest.raises(OSError) as refusal:
        save(board, bytes(free * size))
    assert refusal.value.errno == errno.ENOSPC and board.seconds == 0


def test_a_file_left_open_is_never_flushed():
    board = board_with()
    board.files["/log"] = OLD
    file = board.filesystem.open("/log", "ab")
    file.write(NEW)
    board.cut_power()
    image = board.flash.image()
    file.close()
    del file
    gc.collect()
    assert board.flash.image() == image and board.files.read_bytes("/log") == OLD


def test_an_erase_takes_45_ms_and_sometimes_400():
    flash, waits = Flash(), []
    for _ in range(500):
        flash.erase(7, waits.append)
    assert set(waits) == {0.045, 0.4} and waits.count(0.4) < 25 and flash.wear == {7: 500}


@pytest.mark.parametrize(("profile", "kept"), [(RP2, 32), (ESP32, 384)])
def test_an_rp2s_uart_keeps_only_its_fifo_through_an_erase(profile, kept):
    board = board_with(profile=profile, flash=Flash(erase_seconds=0.4))
    uart = board.machine.UART(1, 9600, rxbuf=2048)
    uart.on_the_line += bytes(384)
    erases = board.flash.erases
    save(board, bytes(1000))
    assert board.flash.erases == erases + 1 and uart.any() == kept


@either_chip
def test_power_that_fails_in_any_operation_leaves_the_old_file_or_the_new(profile):
    first = board_with(profile=profile)
    first.files["/log"] = OLD
    image, before = first.flash.image(), first.flash.operations
    save(first, NEW)
    for operation in range(1, first.flash.operations - before + 1):
        board = board_with(profile=profile, flash=Flash(image, seed=operation))
        board.flash.fail_power(operation)
        with pytest.raises(PowerFailure):
            save(board, NEW)
        board.cut_power()
        assert board.files.read_bytes("/log") in (OLD, NEW)


def test_a_cut_operation_is_partly_done():
    flash = Flash()
    flash.fail_power(1)
    with pytest.raises(PowerFailure):
        flash.program(0, 0, bytes(BLOCK), lambda seconds: None)
    assert flash.read(0)[0] == 0 and flash.read(0)[-1] == 0xFF


@pytest.mark.parametrize("operation", [1, 2])
def test_a_board_starts_again_when_the_power_fails_under_the_firmware(operation):
    board = board_with()
    board.files[TRIAL] = "new\n30 link\n"  # so `main.py` writes first, and then the boot
    board.flash.fail_power(operation, seconds_off=5)
    board.cut_power()
    assert board.boots == 3 and 5 < board.seconds < 6 and board.gateway and board.files[ACTIVE] == "simulated"


def test_littlefs_steps_round_worn_blocks_but_does_not_notice_damage():
    board = board_with()
    board.flash.worn_out.update(range(0, board.flash.block_count, 2))
    board.flash.worn_out.remove(0)
    save(board, NEW)
    assert board.files.read_bytes("/log") == NEW and board.flash.worn_out & set(board.flash.wear)
    board.files["/note"] = b"a note" + bytes(1000)
    board.flash.damage(board.flash.image().find(b"a note"))
    board.cut_power()
    assert board.files.read_bytes("/note")[:6] == b"\x9e note"


def test_a_filesystem_that_cannot_be_mounted_is_formatted_and_nothing_starts():
    board = board_with()
    board.flash.damage(0, 2 * BLOCK)
    board.cut_power()
    assert board.at_repl and not board.files and b"no release" in board.receive()
