"""What `deploy` refuses, keeps and says."""

import os
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import serial

from swinggate_common.errors import UserError
from swinggate_host.collector.client import wait_for_hello
from swinggate_host.collector.ports import claiming
from swinggate_host.deploy import deployment, handover, installing, repl, watching
from swinggate_host.deploy.identity import Identity, architecture_for, how_to_install
from swinggate_host.deploy.watching import Heard
from swinggate_host.model.boards import board_names, load_board
from tests.deploy.boards import ADC, UART_LINK, digest_of, edited, mpremote, query, run_for, usb_port, with_more

GUARDED = "import machine, time\nw = machine.WDT(timeout=700)\nwhile True:\n    w.feed()\n    time.sleep_ms(50)\n"
NO_SPOOL = '[[output]]\ntype = "link"\nspool = false'
TEXT_OUTPUT = 'max_interval = "200ms"\n[[output]]\ntype = "text"'


@pytest.fixture
def quick(monkeypatch):
    """For boards that are known to keep silent."""
    monkeypatch.setattr(watching, "ANSWER_WAIT", 0.5)


def runs(board, path):
    return wait_for_hello(board.port, 30).description.plan == digest_of(path)


def test_a_program_with_a_watchdog_is_replaced_only_when_asked_and_is_kept(pico, cli, tmp_path, attached, quick):
    Path("mine.py").write_text(GUARDED)
    with pico.serve(tmp_path / "pico") as board:
        attached += [usb_port(board.port), usb_port(tmp_path / "modem", vendor=0x1199)]
        copies = [word for name in (":main.py", ":main_old1.py", ":plan.py") for word in ("cp", "mine.py", name, "+")]
        mpremote(board, *copies, "reset")
        run_for(board, 1)
        operations = board.flash_operations
        status, _, error = cli("deploy", ADC)
        assert status == 2 and "--replace-main" in error and board.flash_operations == operations
        run_for(board, 1)
        boots = board.boots
        status, printed, _ = cli("deploy", ADC, "--replace-main")
        assert status == 0 and "/main_old2.py" in printed and board.boots == boots + 1
        kept = mpremote(board, "cat", "main_old1.py", "main_old2.py", "plan.py")
        assert kept == 3 * GUARDED


def test_old_releases_go_and_an_unchanged_one_is_not_written(running, cli, tmp_path):
    mpremote(running, "mkdir", "swinggate_releases/mine", "+", "mkdir", "swinggate_releases/release-7")
    gateway = with_more(tmp_path / "new.toml", '[[filter]]\ntype = "range"\nmin = 0')
    assert cli("deploy", gateway, "--port", running.port)[0] == 0
    status, printed, _ = cli("deploy", gateway, "--port", running.port, "--discard-queue")
    assert status == 0 and ", 0 of" in printed and not Path("drained.sqlite").exists()
    listing = mpremote(running, "exec", "import os; print(*sorted(os.listdir('swinggate_releases')))")
    assert listing.split() == ["active", "mine", "release-2"]


def test_a_backlog_stays_in_the_spool_until_the_sites_store_is_named(running, cli, tmp_path):
    status, printed, _ = cli("deploy", edited(tmp_path / "new.toml"), "--port", running.port)
    assert status == 0 and "in its spool, for its collector" in printed
    words = "deploy", with_more(tmp_path / "none.toml", NO_SPOOL), "--port", running.port
    status, _, error = cli(*words)
    assert status == 2 and "the new release has no spool" in error and not Path("drained.sqlite").exists()
    assert cli(*words, "--db", "site.sqlite")[0] == 0
    firsts = query("site.sqlite", "SELECT min(ticks) FROM points WHERE value IS NOT NULL GROUP BY boot")
    assert len(firsts) >= 2 and max(firsts) < (1000,)
    assert not query("site.sqlite", "SELECT * FROM losses WHERE points > 0")


@pytest.mark.parametrize(
    ("spools", "is_let_go", "said"), [(1, False, "--discard-queue"), (0, True, "stays on the flash")]
)
def test_a_spool_that_the_new_release_would_not_send_is_not_left_unseen(capsys, spools, is_let_go, said):
    sizes = {"/swinggate_spool": 0, "/swinggate_spool_2": 5000}
    answers = {"names": lambda _: [name[1:] for name in sizes], "size_of_files": sizes.get}
    board = SimpleNamespace(port="P", call=lambda function, path: answers[function](path))
    try:
        handover._account_for_spools(board, spools, is_let_go)
        message = capsys.readouterr().err
    except UserError as error:
        message = str(error)
    assert "has 5 KB in a spool" in message and said in message


def test_a_second_link_is_not_discarded_unasked(running, cli, tmp_path):
    gateway = with_more(tmp_path / "two.toml", f'[[output]]\ntype = "link"\n{UART_LINK}')
    assert cli("deploy", gateway, "--port", running.port)[0] == 0
    status, _, complaint = cli("deploy", ADC, "--port", running.port)
    assert status == 2 and "--discard-queue" in complaint and runs(running, gateway)


def test_a_refusal_leaves_the_old_gateway_running(running, cli, tmp_path, monkeypatch):
    def refused(gateway, *words):
        status, _, error = cli("deploy", gateway, "--port", running.port, *words)
        run_for(running, 0.3)
        assert runs(running, ADC)
        return status, error

    status, error = refused(edited(tmp_path / "w.toml", '"pico"', '"pico_w"'))
    assert status == 2 and 'Set `board = "pico"`' in error
    new = edited(tmp_path / "new.toml")
    status, error = refused(new, "--db", "absent/site.sqlite")
    assert status == 2 and "no folder" in error
    with monkeypatch.context() as patch:
        patch.setattr(installing, "SPARE_BLOCKS", 1000)
        status, error = refused(new)
        assert status == 2 and "of flash free" in error
    encode = repl.b64encode
    monkeypatch.setattr(repl, "b64encode", lambda piece: encode(piece[:-1] + bytes([piece[-1] ^ 1])))
    status, error = refused(new)
    assert status == 1 and "was damaged" in error


def test_plans_with_no_hello_on_usb(running, cli, tmp_path, quick, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(watching, "ANSWER_WAIT", 3)
        status, printed, _ = cli("deploy", with_more(tmp_path / "text.toml", TEXT_OUTPUT), "--port", running.port)
    assert status == 0 and "KB of heap free" in printed and "collect" not in printed
    with serial.Serial(running.port, timeout=20) as port:
        assert b"gp26" in port.read_until(b"gp26")
    words = "deploy", with_more(tmp_path / "uart.toml", UART_LINK), "--port", running.port
    status, _, error = cli(*words)
    assert status == 2 and "--link-port" in error
    status, printed, _ = cli(*words, "--discard-queue")
    assert status == 0 and "KB of heap free" in printed


def test_another_board_on_the_link_port_is_left_running(pico, cli, tmp_path, running, monkeypatch):
    what_runs = deployment.what_runs
    monkeypatch.setattr(deployment, "what_runs", lambda port: what_runs(port) if port == running.port else Heard())
    with pico.serve(tmp_path / "second", unique_id="0102030405060708") as second:
        words = "--port", second.port, "--link-port", running.port, "--db", "site.sqlite"
        status, printed, error = cli("deploy", ADC, *words)
    assert status == 2 and "different boards" in error and "queued points in site.sqlite" in printed
    assert "stopped" not in cli("control", "list", "--port", running.port)[1]


def test_several_boards_and_one_that_is_absent(pico, cli, tmp_path, running):
    with pico.serve(tmp_path / "second", unique_id="0102030405060708") as second:
        ports = [word for port in (running.port, tmp_path / "absent", second.port) for word in ("--port", port)]
        status, _, error = cli("deploy", ADC, *ports, "--name", "east", "--name", "north", "--name", "west")
        assert status == 2 and "absent: it is not there" in error and "1 of 3 boards failed" in error
        assert [wait_for_hello(each.port).description.gateway for each in (running, second)] == ["east", "west"]


def test_a_port_that_returns_under_another_name_is_followed(running, cli, tmp_path, attached, monkeypatch):
    attached.append(usb_port(running.port, serial_number="e661"))
    close = repl.Repl.close

    def come_back():
        (tmp_path / "renamed").symlink_to(device)
        attached.append(usb_port(tmp_path / "renamed", serial_number="e661"))

    def vanish(self):
        close(self)
        attached.clear()
        Path(running.port).unlink()
        threading.Timer(1, come_back).start()

    device = os.readlink(running.port)
    monkeypatch.setattr(repl.Repl, "close", vanish)
    status, printed, _ = cli("deploy", ADC)
    assert status == 0 and f"running on {tmp_path / 'renamed'}" in printed


def test_a_board_whose_host_dies_in_mid_copy_restarts_by_itself(running):
    link = repl.Repl(running.port)
    link.enter()
    link.call("attend")
    link.evaluate("UNATTENDED_MS", "UNATTENDED_MS = 500")
    link._begin("receive", ([("/half", [4096])],))
    link.close()
    assert runs(running, ADC)


@pytest.mark.skipif(os.name == "nt", reason="needs a pty")
def test_a_port_without_micropython_gets_the_way_to_install_it(cli, quick, monkeypatch):
    monkeypatch.setattr(repl, "ENTRY_WAIT", 0.1)
    device, host = os.openpty()
    try:
        status, printed, error = cli("deploy", ADC, "--port", os.ttyname(host))
    finally:
        os.close(device)
        os.close(host)
    assert (status, printed) == (2, "") and "RPI_PICO" in error and "BOOTSEL" in error


def test_ports_are_listed_unless_there_is_exactly_one(cli, attached, tmp_path):
    status, _, error = cli("deploy", ADC)
    assert status == 2 and "no board is attached" in error and "BOOTSEL" in error
    attached += [usb_port(tmp_path / "one"), usb_port(tmp_path / "two", vendor=0x10C4)]
    status, _, error = cli("deploy", ADC)
    assert status == 2 and f"{tmp_path / 'one'}  Board in FS mode" in error and str(tmp_path / "two") in error


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--port", "a", "--port", "b"], "two boards would be named 'pico_adc'"),
        ([ADC, "--port", "a", "--port", "b"], "two boards would be named 'pico_adc'"),
        ([ADC, "--port", "a"], "a `--port` for each"),
        (["--port", "a", "--port", "b", "--name", "x"], "`--name` once for each"),
        (["--port", "a", "--port", "./a", "--name", "x", "--name", "y"], "given twice"),
        (["--port", "a", "--name", ""], "--name"),
        (["--port", "a", "--timeout", "1s"], "--timeout: give 5s"),
        (["--port", ADC], "not a serial port"),
    ],
)
def test_mistakes_are_refused_before_any_board_is_touched(cli, words, message):
    status, _, error = cli("deploy", ADC, *words)
    assert status == 2 and message in error


def test_a_gateway_that_could_read_nothing_is_refused(cli):
    Path("tuned.toml").write_text('name = "tuned"\n[[input]]\ntype = "external"\npoints.a = {}')
    status, _, error = cli("deploy", "tuned.toml", "--port", "a")
    assert status == 2 and "only `external` inputs" in error


def test_a_collector_that_holds_the_port_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with claiming("board", tmp_path / "site.sqlite"):
        status, _, error = cli("deploy", ADC, "--port", "board")
    assert status == 2 and "a collector has board" in error and "site.sqlite" in error


def identity(machine, architecture, version=(1, 28, 0), mpy=0x306):
    return Identity("micropython", version, architecture << 10 | mpy, machine)


@pytest.mark.parametrize(
    ("board", "found", "architecture"),
    [
        ("pico_w", identity("Raspberry Pi Pico W with RP2040", 4), "armv6m"),
        ("pico", identity("Seeed XIAO with RP2040", 4), "armv6m"),
        ("pico2", identity("Raspberry Pi Pico2 with RP2350", 7), "armv7m"),
        ("pico2", identity("Raspberry Pi Pico2 with RP2350-RISCV", 11), "rv32imc"),
        ("esp32", identity("Generic ESP32 module with ESP32", 10), "xtensawin"),
        ("esp32s3", identity("Generic ESP32S3 module with Octal-SPIRAM with ESP32S3", 10), "xtensawin"),
        ("esp32c3", identity("ESP32C3 module with ESP32-C3", 11 | 1 << 6), "rv32imc"),
    ],
)
def test_each_board_gets_its_architecture(board, found, architecture):
    assert architecture_for(found, load_board(board), "P") == architecture


@pytest.mark.parametrize(
    ("found", "message"),
    [
        (identity("Generic ESP32 module with ESP32", 10, (1, 24, 1)), "1.24.1.*1.25 or later.*write-flash 0x1000"),
        (identity("Generic ESP32S3 module with ESP32S3", 10), 'board = "esp32s3"'),
        (identity("Generic ESP32S3 module with ESP32S3", 10, (1, 26, 0)), "hangs an ESP32-S3.*1.26.1 or later"),
        (identity("Generic ESP32S2 module with ESP32S2", 10), "Use one of these boards"),
        (identity("Generic ESP32 module with ESP32", 0), "native code for none"),
        (identity("Generic ESP32 module with ESP32", 10, (2, 0, 0), 7), r"loads \.mpy 7\.0"),
    ],
)
def test_a_board_that_cannot_run_the_plan_is_refused(found, message):
    with pytest.raises(UserError, match=message):
        architecture_for(found, load_board("esp32"), "P")


@pytest.mark.parametrize(("version", "is_warned"), [((1, 25, 0), True), ((1, 26, 1), False)])
def test_an_s3_that_a_sleeping_host_would_hang_gets_a_warning(capsys, version, is_warned):
    architecture_for(identity("Generic ESP32S3 module with ESP32S3", 10, version), load_board("esp32s3"), "P")
    assert ("1.26.1" in capsys.readouterr().err) == is_warned


def test_every_board_has_its_own_download():
    assert len({how_to_install(load_board(name)) for name in board_names()}) == len(board_names())
