import json

import pytest

from swinggate_host.cli import main

WIDE = "time,Flow rate,Mode,big\n0,0.1,on,4000000001\n1,0.2,off,4000000002\n2,NaN,on,4000000003\n3,25.5,on,4000000004\n"
LONG = "time,tag,value\n" + "".join(
    f"2024-01-01T00:00:0{second}Z,{row}\n" for second, row in enumerate(["a,1", "b,2", "c,9", "a,3", "c,8", "b,4"])
)


def simulate(tmp_path, content, expression):
    (tmp_path / "in.csv").write_text(content)
    flags = ["--time-unit", "s"] if content is WIDE else []
    return main(
        ["simulate", str(tmp_path / "in.csv"), *flags, "--expression", expression, "-o", str(tmp_path / "o.jsonl")]
    )


def report(tmp_path):
    lines = map(json.loads, (tmp_path / "o.jsonl").read_text().splitlines())
    [found] = [line["readings"] for line in lines if line["asset"] == "inventory"]
    return found


@pytest.mark.parametrize(
    ("expression", "counts"),
    [
        ("`flow rate` + 0.2 = 0.3", {"true": 1, "false": 2, "(missing)": 1}),
        ("floor(`Flow rate` / 10)", {"0": 2, "2": 1, "(missing)": 1}),
        ("`Flow rate` ^ 3 / 10", {"0.0001": 1, "0.0008": 1, "1658.1375": 1, "(missing)": 1}),
        ("if(mode == 'on' and big % 2, 'odd, on', 'else')", {"odd, on": 2, "else": 2}),
        ("big + 1", {str(4000000002 + each): 1 for each in range(4)}),
        ("mode", {"on": 3, "off": 1}),
        ("1", {"1": 4}),
    ],
)
def test_results_are_the_categories(tmp_path, expression, counts):
    assert not simulate(tmp_path, WIDE, expression)
    assert report(tmp_path) == {"Total": 4} | counts


def test_tags_in_long_form_stand_for_their_latest_values(tmp_path):
    assert not simulate(tmp_path, LONG, "a > b")
    assert report(tmp_path) == {"Total": 4, "(missing)": 1, "false": 2, "true": 1}


@pytest.mark.parametrize(
    ("expression", "message"), [("Flow rate > 1", "backticks"), ("mode == on", "quotes"), ("mode + 1", "text can only")]
)
def test_mistakes_name_the_flag(tmp_path, capsys, expression, message):
    assert simulate(tmp_path, WIDE, expression) == 2
    error = capsys.readouterr().err
    assert "--expression: " in error
    assert message in " ".join(error.split())
