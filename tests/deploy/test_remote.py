"""Deploys through a collector, to simulated boards."""

from random import Random

import pytest

from swinggate.outputs.protocol import BEGIN
from swinggate.outputs.receiver import APPEND, COPY, DONE, MAKE_FOLDER, OPEN, REFUSED, RELEASES, REMOVE
from swinggate_common.errors import Failure, UserError
from swinggate_host.collector.relay import Question
from swinggate_host.deploy import installing
from swinggate_host.release.files import TRIAL
from tests.deploy.site import FIRST, RANGE, Gateway, files_of, plan_of

UART = 'port = "uart"\ntx = 0\nrx = 1'
OTHER_COMMANDS = 8000  # bytes of acks, and of the requests that carry no file
NO_SPOOL = "spool = false"
PASSWORD = b"correct horse battery staple"
SECRETS = {"swinggate_secrets.py": b"PASSWORD = %r\n" % PASSWORD}


def silence(content):
    return b""


def outside_releases(board):
    return {path: board.files[path] for path in board.files if not path.startswith(f"{RELEASES}/release-2/")}


def requested(site, *requests):
    """The status of each reply, after a BEGIN."""
    first, seed = site.board.flash.operations + len(site.carried), site.relay.answer(Question("pump", 1)).seed
    batch = tuple((kind, content.hex()) for kind, content in ((BEGIN, b""), *requests))
    while (answer := site.relay.answer(Question("pump", 1, seed, (), first, batch))).is_exchanging:
        site.run(0.1)
    return [status for status, _ in answer.replies]


@pytest.mark.parametrize(
    ("board", "link"), [("pico", ""), ("esp32", NO_SPOOL), ("pico", f"{UART}\nbaud = 9600\n{NO_SPOOL}")]
)
def test_a_changed_deviation_goes_alone_and_nothing_is_lost(site_of, board, link):
    site = site_of(Gateway(plan_of(8, board=board, link=link)), Gateway(plan_of(name="fan")))
    new = plan_of(9, board=board, link=link)
    outcome = site.deploy(new)
    assert outcome.is_new and outcome.sent == 1 and site.gateway.release() == files_of(new)
    in_hex_with_repeats = 3 * len(files_of(new)["plan.mpy"])
    assert len(site.carried) < OTHER_COMMANDS + in_hex_with_repeats and not site.board.console.dropped
    operations = site.board.flash.operations
    assert not site.deploy(new).is_new and site.board.flash.operations == operations
    assert [each.board.boots for each in site.gateways] == [3, 2]
    assert [site.lost(gateway=each) for each in site.gateways] == [0, 0] and not site.warnings


def test_a_board_samples_while_new_firmware_comes_over_a_noisy_line(site_of):
    site, random = site_of(Gateway(plan_of())), Random(1)

    def spoil(content):
        return random.choices([content, b"", content + content, content[:-3] + b"0" + content[-2:]], [17, 1, 1, 1])[0]

    site.up = site.down = lambda content: content and spoil(content)
    assert site.deploy(plan_of(more=RANGE)).sent > 1 and site.gateway.release() == files_of(plan_of(more=RANGE))
    site.up = site.down = bytes
    assert site.lost() == 0 and site.gateway.samples > 5 * (site.seconds - 6)


def test_what_an_earlier_release_left_is_removed(site_of):
    site = site_of(Gateway(plan_of()))
    for stale in ("plan.py", "plan.mpy", "swinggate/linked/__init__.mpy", "swinggate/boot.mpy/a"):
        site.board.files[f"{RELEASES}/release-2/{stale}"] = "stale"
    site.deploy(plan_of(9))
    assert site.gateway.release() == files_of(plan_of(9))


@pytest.mark.parametrize("after", ["", NO_SPOOL])
def test_a_backlog_survives_a_deploy_with_or_without_a_spool_to_follow(site_of, after):
    site = site_of(Gateway(plan_of(link='save_interval = "5s"')))
    site.up = silence
    site.run(30)
    site.up = bytes
    site.deploy(plan_of(9, link=after))
    assert site.lost() == 0


def test_a_queue_that_nobody_takes_keeps_the_old_release_running(site_of):
    old = plan_of(link=f'{NO_SPOOL}\n[[output]]\ntype = "link"\n{UART}\n{NO_SPOOL}')
    site = site_of(Gateway(old))
    with pytest.raises(Failure, match="no collector takes its queued data"):
        site.deploy(plan_of(9))
    samples = site.gateway.samples
    site.run(1)
    assert site.board.boots == 2 and site.gateway.samples > samples and TRIAL not in site.board.files


def test_a_release_that_cannot_reach_the_collector_rolls_back_and_its_data_follows(site_of):
    site = site_of(Gateway(plan_of()))
    with pytest.raises(Failure, match=r"runs the one before.*did not reach the collector in 10 s"):
        site.deploy(plan_of(link=UART))
    assert site.gateway.release() == files_of(plan_of()) and site.lost() == 0
    assert site.deploy(plan_of(9)).is_new


def test_a_release_that_fails_as_it_starts_says_why(site_of, tmp_path):
    source = "from swinggate.plugin import Plugin\nclass Probe(Plugin):\n    def start(self): 1 / 0\n"
    (tmp_path / "probe.py").write_text(source + "    def read(self, reading): pass\n")
    probe = f"[[input]]\ntype = 'plugin'\nname = 'probe'\nfile = '{tmp_path}/probe.py'\nperiod = '1s'\npoints.a = {{}}"
    site = site_of(Gateway(plan_of()))
    site.board.flash.erase_seconds = 0
    with pytest.raises(Failure, match="probe fails as it starts, with ZeroDivisionError"):
        site.deploy(plan_of(more=probe))
    assert site.gateway.release() == files_of(plan_of())


@pytest.mark.parametrize(
    ("board", "facts", "message"),
    [
        ("pico_w", {}, 'Set `board = "pico"`'),
        ("pico", {"version": (1, 24, 1)}, "1.25 or later"),
        ("pico", {"_mpy": 11 << 10 | 0x306}, "native code for rv32imc"),
        ("pico", {}, "of flash free"),
    ],
)
def test_a_release_that_does_not_suit_is_refused_before_it_is_sent(site_of, monkeypatch, board, facts, message):
    monkeypatch.setattr(installing, "SPARE_BLOCKS", 1000)
    site = site_of(Gateway(plan_of()))
    vars(site.board.implementation).update(facts)
    operations = site.board.flash.operations
    with pytest.raises(UserError, match=message):
        site.deploy(plan_of(9, board=board))
    assert site.board.flash.operations == operations


def test_a_file_that_the_flash_damages_is_never_tried(site_of):
    site, new = site_of(Gateway(plan_of())), plan_of(9)
    before, after = files_of(plan_of())["plan.mpy"], files_of(new)["plan.mpy"]
    new_part = next(part for at in range(len(after)) if (part := after[at : at + 16]) not in before)

    def damage(remote):
        if (path := f"{RELEASES}/release-2/plan.mpy") in site.board.files and not damaged:
            if site.board.files.read_bytes(path) == after:
                damaged.append(site.board.flash.damage(site.board.flash.image().rindex(new_part)))

    damaged = []
    with pytest.raises(Failure, match="the release is damaged"):
        site.deploy(new, damage)
    assert site.board.boots == 2 and TRIAL not in site.board.files
    site.run(6)
    assert site.deploy(new).sent == 1


def test_requests_change_only_the_new_releases_folder(site_of):
    site = site_of(Gateway(plan_of()))
    before = outside_releases(site.board)
    assert requested(site, (MAKE_FOLDER, b""), (OPEN, b"/main.py"), (APPEND, b"x")) == [DONE] * 4
    for kind in (OPEN, REMOVE, COPY, MAKE_FOLDER):
        for path in (b"../active", b"../../main.py", b"a/../../release-1/plan.mpy", b"..\0", b"\xff"):
            assert requested(site, (kind, path)) == [DONE, REFUSED]
    assert requested(site, (APPEND, b"x")) == [DONE, REFUSED]
    assert outside_releases(site.board) == before and site.lost() == 0


def test_a_release_on_trial_takes_no_other_and_an_abandoned_receiver_goes(site_of):
    site = site_of(Gateway(plan_of()))
    assert requested(site, (MAKE_FOLDER, b""), (OPEN, b"a"), (APPEND, b"x")) == [DONE] * 4
    site.run(61)
    assert not site.board.gateway.router.outputs[0].commands.receiver
    assert site.board.files[f"{RELEASES}/release-2/a"] == "x"
    site.board.files[TRIAL] = f"{FIRST.rpartition('/')[2]}\n30 link\n"
    site.board.cut_power()
    site.run(1)
    assert requested(site) == [REFUSED]


def test_a_second_deploy_waits_for_the_first(site_of):
    site = site_of(Gateway(plan_of()))
    first = site.deploying(plan_of(9))
    next(first)
    assert site.relay.answer(Question("pump", 1)).is_taken and not site.relay.answer(Question("fan", 1)).is_taken
    assert site.deploy(plan_of(10)).is_new


def test_a_gateway_that_does_not_answer_is_given_up(site_of):
    site = site_of(Gateway(plan_of()))
    site.down = silence
    with pytest.raises(Failure, match=r"pump does not answer its collector\. It is unchanged"):
        site.deploy(plan_of(9))
    site.down = lambda content: content * (len(content) < 100)
    with pytest.raises(Failure, match="keeps breaking"):
        site.deploy(plan_of(9), limit=20)


def test_secrets_go_on_a_wire_only_to_the_port_that_was_named(site_of):
    site = site_of(Gateway(plan_of()))
    with pytest.raises(UserError, match="add `--port port0`"):
        site.deploy(plan_of(), secret_files=SECRETS)
    site.run(6)
    with pytest.raises(UserError, match="is on port0, not on port1"):
        site.deploy(plan_of(), secret_files=SECRETS, port="port1")
    assert PASSWORD.hex().encode() not in site.carried
    assert site.deploy(plan_of(), secret_files=SECRETS, port="port0").sent == 1
    assert site.gateway.release() == files_of(plan_of()) | SECRETS


def test_a_board_that_takes_the_name_halfway_is_sent_nothing(site_of):
    site = site_of(Gateway(plan_of()))

    def swap(remote):
        if remote.share and site.gateway.board is site.board:
            site.gateway.board = Gateway(plan_of(), seed="another").board

    with pytest.raises(Failure, match="another board has taken the name"):
        site.deploy(plan_of(9), swap, secret_files=SECRETS, port="port0")
    assert not [path for path in site.gateway.board.files if "release-2" in path]


@pytest.mark.parametrize("lost", [0, 30])
def test_a_repl_that_echoes_a_secret_leaves_none_in_the_store(site_of, lost):
    site = site_of(Gateway(plan_of()))

    def echo(content):
        if PASSWORD.hex().encode() in content:
            line = content[content.rfind(b"#", 0, content.find(PASSWORD.hex().encode())) + lost :].split(b"\r")[0]
            site.collector.receive("port0", b"\0>>> %s\r\nNameError: name '%s' isn't defined\r\n\0" % (line, line))
        return content

    site.down = echo
    site.deploy(plan_of(), secret_files=SECRETS, port="port0")
    stored = b"".join(path.read_bytes() for path in site.path.parent.glob("site*"))
    assert b"NameError" in stored and PASSWORD[8:16] not in stored and PASSWORD[8:12].hex().encode() not in stored
