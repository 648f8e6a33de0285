"""For records whose values go by key. `names` has each point's key, after a byte for its length."""

from swinggate.core.block import POINTS
from swinggate.quality import ABSENT
from swinggate.shim import inline, ptr8, ptr32


@inline
def make_absent(row: ptr32, own_width: int) -> None:
    place = POINTS
    while place != own_width:
        row[place] = 0
        row[place + 1] = ABSENT
        place += 2


@inline
def place_of(buffer: ptr8, key: int, length: int, names: ptr8, own_width: int) -> int:
    """Where in a row the point with this key is, or 0."""
    name = 0
    place = POINTS
    while place != own_width:
        if names[name] == length:
            same = 0
            while same != length and names[name + 1 + same] == buffer[key + same]:
                same += 1
            if same == length:
                return place
        name += 1 + (names[name] & 255)
        place += 2
    return 0
