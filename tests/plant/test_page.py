"""The gateway files in docs/plant.md."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "plant.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("toml", re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL), ids=lambda toml: toml.split('"')[1])
def test_check_accepts_it_with_no_warning(cli, tmp_path, toml):
    (tmp_path / "gateway.toml").write_text(toml)
    assert cli("check", tmp_path / "gateway.toml")[::2] == (0, "")
