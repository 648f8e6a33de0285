"""Holds what the docs point at, show and quote to the product."""

import argparse
import ast
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

from swinggate_host.cli import STORE_BY_FLAG
from swinggate_host.gateway_file import load_gateway
from swinggate_host.plan.planner import make_plan

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
PRODUCT = [path for folder in ("firmware", "host", "sim") for path in (ROOT / folder).rglob("*.py")]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def blocks_of(page, *languages):
    return [block for language, block in FENCED.findall(PAGES[page]) if language in languages]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", PAGES[page]), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_its_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCED.sub("", PAGES[page])):
        name, _, anchor = link.partition("#")
        target = (page.parent / name).resolve() if name else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    listed = PAGES[ROOT / "README.md"].partition("## Documentation")[2]
    assert not [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in listed]


def test_the_pages_that_the_source_cites_are_there():
    sources = [*PRODUCT, *ROOT.glob("tests/**/*.py"), *ROOT.glob("bench/*.py")]
    cited = {name for path in sources for name in re.findall(r"docs/[\w-]+\.md", path.read_text(encoding="utf-8"))}
    assert cited and not [name for name in cited if not (ROOT / name).exists()]


@each_page
def test_its_gateway_files_plan_with_no_warning_and_its_tables_are_valid(page, tmp_path):
    path = tmp_path / "gateway.toml"
    for block in blocks_of(page, "toml"):
        if block.startswith("name = "):
            path.write_text(block, encoding="utf-8")
            assert not make_plan(load_gateway(path)).builder.warnings
        elif block.startswith("[["):
            stand_in = "" if "[[input]]" in block else '[[input]]\ntype = "external"\npoints.x = {}\n'
            path.write_text(f'name = "part"\n{stand_in}{block}', encoding="utf-8")
            load_gateway(path)


@each_page
def test_its_commands_have_those_flags(page):
    for line in re.findall(r"^(?:\$ )?swinggate ([^|\n]+)", "".join(blocks_of(page, "sh", "console", "")), re.M):
        name, *words = shlex.split(line, comments=True)
        parser = argparse.ArgumentParser(f"swinggate {name}", allow_abbrev=False)
        import_module(f"swinggate_host.commands.{name}").add_arguments(parser)
        if "--print-unit" not in words:
            parser.parse_args(["--db", *words] if name in STORE_BY_FLAG and words[0][0] != "-" else words)


def test_troubleshooting_quotes_real_messages():
    """Adjacent literals are one constant to `ast`, so a message may be wrapped anywhere."""
    nodes = (node for path in PRODUCT for node in ast.walk(ast.parse(path.read_bytes())))
    constants = [node.value for node in nodes if isinstance(node, ast.Constant)]
    said = "\n".join(each.decode("latin-1") if isinstance(each, bytes) else str(each) for each in constants)
    tables = [
        part for part in PAGES[ROOT / "docs" / "troubleshooting.md"].split("\n\n") if part.startswith("| Message")
    ]
    quoted = re.findall(r"^\| `([^`]+)`", "\n".join(tables), re.MULTILINE)
    assert quoted and not [part for message in quoted for part in message.split("…") if part.strip() not in said]
