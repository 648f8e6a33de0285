"""The runtimes behave like a board in the ways that other tests rely on."""

import subprocess
import sys
import time

import mpy_cross
import pytest
import serial

from emulators.emulator import BoardError
from emulators.runtimes import EXECUTABLES, Mpy32
from swinggate_host.model.boards import board_names, load_board

# Reports each boot, then obeys one letter at a time.
MAIN = """
import machine, sys
with open("boots", "a") as file:
    file.write("x")
print("boot", len(open("boots").read()), machine.reset_cause(), machine.ADC(26).read_u16() >> 4)
while True:
    order = sys.stdin.read(1)
    if order == "r":
        machine.reset()
    if order == "w":
        machine.WDT(timeout=100)
"""
POWER_ON, WATCHDOG = 1, 3
FILESYSTEM = 0xA0000  # where it starts in a Pico's flash


@pytest.fixture(params=[*EXECUTABLES, "pico"])
def runtime(request, pico):
    return pico if request.param == "pico" else Mpy32(request.param)


def mpremote(board, *arguments):
    command = [sys.executable, "-m", "mpremote", "connect", board.port, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=60).stdout


def read_until(port, expected):
    received = port.read_until(expected)
    assert received.endswith(expected)
    return received


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_every_architecture_of_a_board_has_a_runtime():
    assert {each for name in board_names() for each in load_board(name).architectures} == EXECUTABLES.keys()


def test_small_ints_have_31_bits(runtime, tmp_path):
    script = """
import micropython
def allocates(value):
    micropython.heap_lock()
    try:
        value + 1
    except MemoryError:
        return True
    finally:
        micropython.heap_unlock()
    return False
print(allocates((1 << 30) - 2), allocates((1 << 30) - 1))
"""
    assert runtime.run(script, tmp_path) == "False True\n"


def test_compiled_viper_loads_and_wraps_at_32_bits(runtime, tmp_path):
    source = tmp_path / "kernel.py"
    source.write_text("@micropython.viper\ndef square(x: int) -> int:\n    return x * x\n")
    package = tmp_path / "board" / "package"
    package.mkdir(parents=True)
    assert mpy_cross.run(f"-march={runtime.architecture}", "-o", str(package / "kernel.mpy"), str(source)).wait() == 0
    assert runtime.run("from package.kernel import square\nprint(square(65537))", package.parent) == "131073\n"


def test_a_failing_script_raises_with_its_traceback(runtime, tmp_path):
    with pytest.raises(BoardError, match=r"(?s)before.*line 2.*ZeroDivisionError"):
        runtime.run("print('before')\n1 // 0", tmp_path)


def test_long_output_arrives_whole(pico, tmp_path):
    printed = pico.run("for i in range(300): print('\\x04>', str(i) * 100)", tmp_path)
    assert printed == "".join(f"\x04> {str(i) * 100}\n" for i in range(300))


def test_fast_path_changes_neither_results_nor_cycles(pico, tmp_path):
    script = """
import array, hashlib, math, random, time
@micropython.viper
def mix(a: int, b: int, halves: ptr16) -> int:
    halves[1] = a
    return ((a * b ^ a >> 7) - (b << 3 | 0 - a)) + int(a < b) + int(uint(a) < uint(b)) + halves[1] + int(uint(b) >> 9)
random.seed(1)
digest, halves = hashlib.sha256(), array.array("h", [0, 0])
for _ in range(150):
    a, b = random.getrandbits(32), random.getrandbits(32)
    digest.update(repr((mix(a, b, halves), halves, -a * b // 12345, math.sin(a / 1e9), sorted(str(b)))))
print(digest.digest().hex(), time.ticks_us())
"""
    assert pico.run(script, tmp_path) == pico.run(script, tmp_path, fast_path=False)


def test_adc_file_loops_under_polling_and_dma(pico, tmp_path):
    adc = tmp_path / "adc.txt"
    adc.write_text("10 20 30 40 4095\n")
    script = """
import array, machine, rp2, time
adc = machine.ADC(machine.Pin(26))
print([adc.read_u16() >> 4 for _ in range(2)])
CS, FCS, FIFO, DIV = 0x4004C000, 0x4004C008, 0x4004C00C, 0x4004C010
machine.mem32[FCS] = 1 << 24 | 1 << 3 | 1
machine.mem32[DIV] = 47999 << 8
samples = array.array("H", [0] * 101)
dma = rp2.DMA()
control = dma.pack_ctrl(size=1, inc_read=False, treq_sel=36)
dma.config(read=FIFO, write=samples, count=len(samples), ctrl=control, trigger=True)
start = time.ticks_us()
machine.mem32[CS] |= 1 << 3
while dma.active():
    pass
print(round(time.ticks_diff(time.ticks_us(), start) / 1000), list(samples))
"""
    assert pico.run(script, tmp_path, adc=adc) == f"[10, 20]\n100 {[30, 40, 4095, 10, 20] * 20 + [30]}\n"


@pytest.mark.parametrize(("sender_baud", "intact"), [(None, True), (9700, True), (4800, False), (19200, False)])
def test_uart_is_garbled_only_by_a_wrong_baud_rate(pico, tmp_path, sender_baud, intact):
    sent, echoed = tmp_path / "sent", tmp_path / "echoed"
    sent.write_bytes(bytes(range(256)))
    script = """
import machine, time
uart = machine.UART(0, 9600, rxbuf=1024)
time.sleep_ms(110)
print(uart.any())
time.sleep(1)
uart.write(uart.read())
uart.flush()
"""
    early = int(pico.run(script, tmp_path, uart=sent, uart_baud=sender_baud, uart_output=echoed))
    assert 40 < early < 110  # About 100 ms at 9600 baud.
    assert echoed.read_bytes()
    assert (echoed.read_bytes() == sent.read_bytes()) == intact


def test_resets_keep_flash_and_the_port(pico, tmp_path):
    main, adc, flash, link = (tmp_path / name for name in ("main.py", "adc.txt", "flash.bin", "pico"))
    main.write_text(MAIN)
    adc.write_text("7 8 9")
    with pico.serve(link, adc=adc, flash=flash) as board:
        mpremote(board, "cp", str(main), ":main.py")
        assert "main.py" in mpremote(board, "ls")
        assert mpremote(board, "exec", "print(6 * 7)").strip() == "42"
        with serial.Serial(board.port, timeout=30) as port:
            board.cut_power()
            read_until(port, b"boot 1 %d 7" % POWER_ON)
            port.write(b"r")
            read_until(port, b"boot 2 %d 7" % WATCHDOG)
            port.write(b"w")
            read_until(port, b"boot 3 %d 7" % WATCHDOG)
        mpremote(board, "reset")
        wait_for(lambda: board.boots == 5)
        assert mpremote(board, "exec", "with open('boots', 'w') as file: file.write('x' * 8)") == ""
    assert not link.is_symlink()
    with pico.serve(link, flash=flash) as board:
        assert mpremote(board, "cat", "boots").startswith("x" * 8)


def test_power_is_cut_after_a_chosen_flash_operation(pico, tmp_path):
    with pico.serve(tmp_path / "pico") as board, serial.Serial(board.port, timeout=30) as port:
        read_until(port, b">>> ")
        before = board.flash_operations
        board.cut_power_after(5)
        port.write(b"f = open('big', 'w'); f.write('x' * 9000); f.close()\r")
        read_until(port, b"MicroPython v")
        assert (board.power_cuts, board.flash_operations) == (1, before + 5)
        port.write(b"print('size', len(open('big').read()))\r")
        read_until(port, b"size 0\r\n")


def test_an_erase_stops_interrupts_but_not_the_uart_or_dma(pico, tmp_path):
    (tmp_path / "sent").write_bytes(bytes(2000))
    script = """
import machine, rp2, time
uart, flash = machine.UART(0, 9600, rxbuf=2048), rp2.Flash()
machine.ADC(machine.Pin(26))
CS, FCS, FIFO, DIV = 0x4004C000, 0x4004C008, 0x4004C00C, 0x4004C010
machine.mem32[FCS] = 1 << 24 | 1 << 3 | 1
machine.mem32[DIV] = 47999 << 8
dma, samples = rp2.DMA(), bytearray(2000)
dma.config(read=FIFO, write=samples, count=1000, ctrl=dma.pack_ctrl(size=1, inc_read=False, treq_sel=36), trigger=True)
machine.mem32[CS] |= 1 << 3
time.sleep_ms(20)
start, received, left = time.ticks_us(), uart.any(), dma.count
flash.ioctl(6, 300)
print(time.ticks_diff(time.ticks_us(), start) // 1000, uart.any() - received, left - dma.count)
"""
    printed = pico.run(script, tmp_path, uart=tmp_path / "sent", erase_seconds=0.4)
    assert [*map(int, printed.split())] == pytest.approx([400, 32, 400], abs=1)


def test_erases_are_sometimes_slow_and_wear_their_block(pico, tmp_path):
    with pico.serve(tmp_path / "pico") as board, serial.Serial(board.port, timeout=300) as port:
        read_until(port, b">>> ")
        port.write(b"import rp2, time; f, now = rp2.Flash(), time.ticks_us; ")
        port.write(b"print(sorted({(-now() + f.ioctl(6, 300) + now()) // 5000 * 5 for _ in range(2000)}))\r")
        assert b"[45, 400]" in read_until(port, b">>> ")  # after 100 emulated seconds
        assert board.flash_wear[FILESYSTEM // 4096 + 300] == 2000


@pytest.mark.parametrize(("operation", "done", "undone"), [(1, 0xFF, 0), (2, 1, 0xFF)], ids=["erase", "program"])
def test_power_is_cut_in_the_middle_of_a_flash_operation(pico, tmp_path, operation, done, undone):
    flash = tmp_path / "flash"
    with pico.serve(tmp_path / "pico", flash=flash) as board, serial.Serial(board.port, timeout=30) as port:
        read_until(port, b">>> ")
        port.write(b"import rp2; rp2.Flash().writeblocks(300, bytes(4096))\r")
        read_until(port, b">>> ")
        board.cut_power_during(operation)
        port.write(b"rp2.Flash().writeblocks(300, bytes([1]) * 4096)\r")
        read_until(port, b"MicroPython v")
    block = flash.read_bytes()[FILESYSTEM + 300 * 4096 :][:4096]
    assert (block[0], block[-1]) == (done, undone)


def test_an_unread_port_stalls_the_board_but_not_the_emulator(pico, tmp_path):
    with pico.serve(tmp_path / "pico") as board, serial.Serial(board.port, timeout=30) as port:
        read_until(port, b">>> ")
        before = board.flash_operations
        port.write(b"import sys; f = sys.stdout.buffer.write; any(f(bytes(64)) != 64 for _ in range(9999)) and ")
        port.write(b"open('stalled', 'w').close()\r")
        wait_for(lambda: board.flash_operations > before)
        port.close()
        assert "stalled" in mpremote(board, "ls")
