from fractions import Fraction
from functools import reduce
from operator import xor

import pynmea2
import pytest

from rigs.inputs.rig import Rig, bad, plan_of
from swinggate_common.errors import UserError

NMEA = 'type = "nmea"\n'
# Each point's sentence, its field, and what pynmea2 calls it.
POINTS = {
    "gga_latitude": ("GGA", 2, "latitude"),
    "gga_longitude": ("GGA", 4, "longitude"),
    "altitude": ("GGA", 9, "altitude"),
    "satellites": ("GGA", 7, "num_sats"),
    "rmc_latitude": ("RMC", 3, "latitude"),
    "speed": ("RMC", 7, "spd_over_grnd"),
    "gll_latitude": ("GLL", 1, "latitude"),
    "gll_longitude": ("GLL", 3, "longitude"),
    "time": ("ZDA", 1, "timestamp"),
    "depth": ("DBT", 3, "depth_meters"),
    "wind": ("MWV", 3, "wind_speed"),
    "heading": ("HDT", 1, "heading"),
}
EVERYTHING = NMEA + "".join(
    f'points.{name} = {{ sentence = "{sentence}", field = {field} }}\n' for name, (sentence, field, _) in POINTS.items()
)


def sentence(body):
    return b"$%s*%02X\r\n" % (body, reduce(xor, body))


def peer_readings(stream):
    for piece in stream.split(b"$")[1:]:
        try:
            message = pynmea2.parse("$" + piece.splitlines()[0].decode("latin-1"), check=True)
        except pynmea2.ParseError:
            continue
        kind = getattr(message, "sentence_type", None)
        if reading := {name: peer_value(message, *point[1:]) for name, point in POINTS.items() if point[0] == kind}:
            yield reading


def peer_value(message, field, name):
    if not message.data[field - 1] or not (name == "num_sats" or getattr(message, "is_valid", True)):
        return bad()
    value = getattr(message, name)
    if name == "timestamp":
        return 3600 * value.hour + 60 * value.minute + value.second
    return pytest.approx(float(value), abs=0.501e-7, rel=0)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("boat", (380, 11, 97))]
    + [(name, (size,)) for name in ("gps_cold_start", "depth_sounder", "mixed_with_binary") for size in (1, 13, 380)],
)
def test_real_captures_agree_with_pynmea2(recordings, name, sizes):
    stream = (recordings / "uart" / f"nmea_{name}.log").read_bytes()
    rig = Rig(EVERYTHING).feed(stream, sizes)
    assert rig.readings() == list(peer_readings(stream)) != []
    if name != "mixed_with_binary":
        assert rig.counters["rejected"] == (3 if name == "gps_cold_start" else 0)


def test_hemispheres_and_the_clock():
    source = NMEA + "".join(f'points.p{field} = {{ sentence = "RMC", field = {field} }}\n' for field in (1, 3, 5))
    rig = Rig(source, strict=True).feed(sentence(b"GNRMC,235959.25,A,3351.3000,S,17959.9994,W,0.1"))
    assert rig.readings() == [{"p1": 86399.25, "p3": Fraction("-33.855"), "p5": Fraction("-179.99999")}]


@pytest.mark.parametrize(
    "body",
    [
        b"GPGLL,4916.45,N,12311.12,W,225444,V",
        b"GPGLL,4916.45,,,",
        b"GPGLL,,N",
        b"GPGLL,4976.45,N",
        b"GPGLL,x,N",
        b"GPGLL",
    ],
)
def test_a_void_or_incomplete_position_is_bad(body):
    assert Rig(EVERYTHING, strict=True).feed(sentence(body)).column("gll_latitude") == [bad()]


def test_talkers_and_chosen_sentences():
    source = NMEA + (
        'points.relative = { sentence = "MWV", field = 1, when = { 2 = "R" } }\n'
        'points.own = { sentence = "IIHDT", field = 1 }\n'
        'points.speed = { sentence = "RMC", field = 7 }\n'
    )
    bodies = [b"WIMWV,10,R,1,N,A", b"WIMWV,20,T,1,N,A", b"IIHDT,30,T", b"GPHDT,40,T", b"PGRMC,A,1,2,3,4,5,6"]
    rig = Rig(source, strict=True).feed(b"".join(map(sentence, bodies)))
    assert (rig.readings(), rig.counters["rejected"]) == ([{"relative": 10}, {"own": 30}], 0)


def test_a_checksum_can_be_optional_but_never_wrong():
    stream = b"$IIHDT,1,T\r\n$IIHDT,2,T*00\r\n$IIHDT,3" + sentence(b"IIHDT,4,T")
    assert Rig(EVERYTHING).feed(stream).column("heading") == [4]
    assert Rig(EVERYTHING + 'checksum = "optional"').feed(stream).column("heading") == [1, 4]


def test_a_position_can_be_read_only_once():
    with pytest.raises(UserError, match="reads it too"):
        plan_of(EVERYTHING + 'points.again = { sentence = "GPGGA", field = 2 }')
