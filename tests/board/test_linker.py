"""A linked program does what its sources did, on real MicroPython."""

from ast import literal_eval

import pytest

from rigs.footprints import EXAMPLE
from rigs.hosts import plan_of
from swinggate_host.release.compiler import write_files
from swinggate_host.release.files import release_files
from swinggate_host.release.linker import linked
from swinggate_host.release.start_up import without_marks
from swinggate_host.release.vocabulary import VOCABULARY

BASE = """
def _size(rows): return len(rows)
def sum(first, second=0): return first - second
def unheard_of(): return "never used"
SCALE = 2
class Base:
    sum = 100
    doubled = SCALE * sum
    def __init__(self, rows):
        self.size, self.shown = _size(rows), sum(5, second=2)
    def weight(self): return self.size
    def replaced(self): return "never used"
"""
CHILD = """
import sys
from swinggate.base import Base, sum as less
_START_UP = ()
def _size(rows): return 10 * sum(rows)
def pins(): return 7
class Child(Base):
    def __init__(self, rows):
        super().__init__(rows)
        self.own = _size(rows)
    def weight(self, _size=1): return super().weight() * _size
    def replaced(self): return "rp2" if sys.platform == "rp2" else "never used"
    def total(self): return self.weight(3) + self.own + self.sum + self.doubled + less(pins(), 1)
    @start_up
    def wire_up(self): return [pins for pins in (1, 2)]
    @start_up
    def ready(self): return 1
class Other:
    def ready(self): return [lambda: pins, lambda pins: pins][1](2)
"""
PROGRAM = """
from swinggate.child import Child as Made, Other
def assembly(): return pins
def outcome():
    made = Made([1, 2])
    return made.total(), made.shown, made.replaced(), made.wire_up(), made.ready() + Other().ready()
"""
USER = """
from swinggate.program import outcome, assembly
from swinggate.child import _START_UP
import swinggate.program
swinggate.program.pins = "lent"
print((outcome(), assembly(), len(_START_UP)))
"""
SOURCES = {"swinggate.base": BASE, "swinggate.child": CHILD, "swinggate.program": PROGRAM}


@pytest.fixture(scope="module")
def sources():
    return linked(SOURCES, [USER], "rp2")


def test_names_that_clash_or_hide_each_other_keep_their_meaning(any_mpy32, sources, tmp_path):
    files = {f"{module.replace('.', '/')}.py": without_marks(text).encode() for module, text in sources.items()}
    write_files(files, tmp_path)
    outcome, lent, dropped = literal_eval(any_mpy32.run(USER, tmp_path))
    assert (outcome, lent) == ((342, 3, "rp2", [1, 2], 3), "lent")
    assert dropped == 3  # both constructors and `wire_up`, but not `ready`


def test_what_no_user_names_is_gone(sources):
    assert sources.keys() == {"swinggate.program", "swinggate.child"}
    assert not any(word in sources["swinggate.program"] for word in ("never used", "Base", "super", "own", "rows"))


CALLED_ONCE = """
LOG = []
level = 5
def noted(number):
    LOG.append(number)
    return number
def doubled(number): return number + number
def squared(number): return number * number
def sign_of(number):
    if number < 0:
        return -1
    number = min(number, 1)
    return number
def note_if(wanted):
    if not wanted:
        return
    LOG.append(wanted)
def first_odd(numbers):
    for number in numbers:
        if number & 1:
            return number
def raised(number): return number + level
def guarded(number):
    try:
        return number + 1
    finally:
        LOG.append(number)
def countdown(number): return number and countdown(number - 1)
def nothing(number): LOG.append(number)
def outcome(number):
    level = doubled(number) + squared(noted(3))
    sign = sign_of(number)
    for each in (0, 7):
        note_if(each)
    odd = first_odd((2, 9, 11))
    number = guarded(number)
    noted((level, sign, odd, raised(number), countdown(2)))
    return nothing(number)
"""


def test_a_function_that_is_called_once_does_the_same_in_its_caller():
    ours, theirs = {}, {}
    (source,) = linked({"swinggate.once": CALLED_ONCE}, ["from swinggate.once import outcome, LOG"], "rp2").values()
    exec(source, ours)
    exec(CALLED_ONCE, theirs)
    assert (ours["outcome"](4), ours["LOG"]) == (theirs["outcome"](4), theirs["LOG"])
    assert source.count("def ") == 6  # `noted`, `squared`, `first_odd`, `raised` and `countdown` stay apart


def test_a_setting_changes_only_the_plan():
    before, after = (release_files(plan_of(EXAMPLE.replace("= 8", each)), "armv6m") for each in ("= 8", "= 9"))
    assert [name for name in before if before[name] != after[name]] == ["plan.mpy"]


def test_a_release_for_tracebacks_has_names_and_line_numbers(pico, monkeypatch, tmp_path):
    monkeypatch.setenv("SWINGGATE_TRACEBACK", "1")
    write_files(release_files(plan_of(EXAMPLE), "armv6m"), tmp_path)
    script = "import sys, plan\ntry:\n plan.Encoder(1, None, 1, 1)\nexcept TypeError as e:\n sys.print_exception(e)"
    printed = pico.run(script, tmp_path)
    assert '"swinggate/outputs/encoder.py", line' in printed and "line 1," not in printed


NAMES = """
for module in "array binascii builtins cryptolib gc hashlib machine micropython os rp2 select struct sys time".split():
    module = __import__(module)
    for name in dir(module):
        print(name, *dir(getattr(module, name)) if module.__name__ != "rp2" or name[0].isupper() else ())
print(*dir(open("file", "wb")), *dir(__import__("select").poll()), *dir((each for each in "")))
"""


def test_the_vocabulary_has_every_attribute_of_a_picos_own_objects(pico, tmp_path):
    names = {name for name in pico.run(NAMES, tmp_path).split() if name.islower() and not name.startswith("_")}
    assert len(names) > 300 and not names - VOCABULARY
