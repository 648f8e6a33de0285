import json
import re

import pytest

from swinggate_host.deploy.starter import SENSORS
from swinggate_host.model.boards import board_names
from tests.routing.gateways import EXAMPLES, ROOT
from tests.support.reference import generated_files

MANUAL = re.findall(r"```toml\n(.*?)```", (ROOT / "docs" / "gateway-file.md").read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def check(command, tmp_path):
    def run(toml, *flags, encoding="utf-8"):
        (tmp_path / "gateway.toml").write_bytes(toml.encode(encoding))
        return command("check", tmp_path / "gateway.toml", *flags)

    return run


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("board", board_names())
def test_check_accepts_every_starter(command, tmp_path, board, sensor):
    assert command("init", tmp_path / "it's.toml", "--board", board, "--sensor", sensor)[0] == 0
    status, output, errors = command("check", tmp_path / "it's.toml", "--json")
    assert (status, errors) == (0, "")
    assert (json.loads(output)["name"], json.loads(output)["board"]) == ("it's", board)


def test_init_overwrites_only_when_asked(command, tmp_path):
    path = tmp_path / "gateway.toml"
    path.write_text("mine")
    assert (command("init", path)[0], path.read_text()) == (2, "mine")
    assert command("init", path, "--force")[0] == 0
    assert "[[input]]" in path.read_text()


@pytest.mark.parametrize("toml", MANUAL, ids=lambda toml: toml.split('"')[1])
def test_check_accepts_the_manual(check, toml):
    assert check(toml)[0] == 0


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.name)
def test_check_accepts_the_examples(command, path):
    assert command("check", path)[0] == 0


def test_a_collection_shows_as_one_adapter(check):
    output = check(MANUAL[1])[1]
    assert re.search(r"^meters +input +text x2 +north.volts, north.amps and 2 more$", output, re.MULTILINE)
    assert re.search(r"^north.volts +V +0.001 +auto: -2.1e.15 to 2.1e.15 +1s +strict 0.5$", output, re.MULTILINE)
    assert "an outage of" in output


def test_a_plan_too_large_is_refused_with_a_remedy_that_works(check):
    status, _, errors = check(f'{MANUAL[0]}queue = "300KB"')
    assert status == 2
    assert "gateway.toml: output[1].queue: the gateway needs" in errors
    advised = re.search(r"to (\d+KB) or less", errors)[1]
    assert check(f'{MANUAL[0]}queue = "{advised}"')[0] == 0


def test_a_port_too_slow_is_a_warning(check):
    status, output, errors = check(f"{MANUAL[2]}baud = 300", "--json")
    assert status == 0
    assert errors == f"warning: {json.loads(output)['warnings'][0]}\n"
    assert "output[2]: at worst" in errors


def test_more_lines_than_a_board_can_write_is_a_warning(check):
    fast = '[[input]]\ntype = "external"\nperiod = "1250us"\npoints.x = {}\n[[output]]\ntype = "text"'
    assert "it writes 800 lines a second" in check(f'name = "fast"\n{fast}')[2]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_notepad_may_save_the_file(check, encoding):
    toml = MANUAL[0].replace('"m"', '"°C"')
    assert check(toml.replace("\n", "\r\n"), "--json", encoding=encoding) == check(toml, "--json")


def test_the_reference_and_the_schema_are_current(command):
    files = generated_files()
    stale = [path.name for path, content in files.items() if path.read_text(encoding="utf-8") != content]
    assert not stale, "run: python -m tests.support.reference"
    assert command("check", "--schema")[1] == files[ROOT / "boards" / "gateway.schema.json"]


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('\nname =\xa0"a"', "line 2, column 7). Mend the line 'name =\\xa0\"a\"'"),
        ("name = " + "9" * 5000, "not valid TOML"),
        ("name = " + "[" * 5000, "nested too deeply"),
        ("# nothing\n", "it is empty"),
    ],
    ids=["hidden space", "long number", "deep", "empty"],
)
def test_a_file_that_is_not_toml_is_refused(check, toml, message):
    status, _, errors = check(toml)
    assert status == 2
    assert message in errors


def test_init_never_replaces_a_store(cli, tmp_path):
    store = tmp_path / "site.sqlite"
    store.write_bytes(content := b"SQLite format 3\0 and its pages")
    status, _, complaint = cli("init", store, "--force")
    assert (status, store.read_bytes()) == (2, content) and "database" in complaint
