"""The vectors on the protocol page, and a decoder written from that page alone."""

import re
import zlib
from pathlib import Path
from types import SimpleNamespace

from swinggate.core.points import RECORDS, Points
from swinggate.outputs.encoder import Encoder, encode
from swinggate.outputs.encoder_state import LENGTH, RECORD_COUNT
from swinggate.outputs.live import Live
from swinggate.outputs.protocol import ACK, ASK_HELLO, CLOSES, HAS_PIECE, OLDEST_DATA
from swinggate.outputs.wire import Wire
from swinggate.quality import BAD
from swinggate_host.wire.frames import _unstuff, command

PAGE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text(encoding="utf-8")
VECTORS = dict(re.findall(r"^\| ([^|]+?) \| `([#0-9a-f ]+)` \|$", PAGE, re.MULTILINE))
SEED = 0x1234567
SENT = [(0, 1000, 50, 0), (0, 1010, 53, 0), (0, 1041, 47, 0), (1, 1041, -2, 0), (0, 1051, 0, BAD), (0, 1051, 400, 0)]


def test_the_firmware_writes_the_vectors():
    points, encoder, wire = Points(len(SENT)), Encoder(2, [(0, 10, 0), (1, 1, 0)], 1024, 0), Wire(100)
    for channel, tick, value, flags in SENT:
        points.add(channel, 0, tick, value, flags)
    encode(encoder.state, points.records, encoder.frame, RECORDS)
    encoder.finish()
    wire.begin(OLDEST_DATA, SEED)
    wire.number(300)
    wire.number(encoder.state[RECORD_COUNT])
    wire.add(encoder.frame, 0, encoder.state[LENGTH])
    assert encoder.frame[: encoder.state[LENGTH]].hex(" ") == VECTORS.get("Payload")
    assert wire.buffer[: wire.end()].hex(" ") == VECTORS.get("On the wire")
    assert command(ACK, 301, SEED).decode() == VECTORS.get("Ack of that frame") + "\r"
    assert command(ACK, 301, SEED, is_brief=True).decode() == VECTORS["The same, with its high zeros left out"] + "\r"
    assert command(ASK_HELLO, 0, 0).decode() == VECTORS.get("Ask for the hello") + "\r"
    body = bytes([3, 0xAC, 2, len(SENT)]) + bytes.fromhex(VECTORS["Payload"])
    assert zlib.crc32(body, SEED).to_bytes(4, "little").hex(" ") == VECTORS["CRC"]


class Reader:
    def __init__(self, payload):
        self.bits = iter(f"{int.from_bytes(payload + bytes(9)):0{8 * len(payload) + 72}b}")
        self.code, self.range, self.chances, self.means = self.take(30), 2**30 - 1, {}, {}

    def take(self, count):
        return int("".join(next(self.bits) for _ in range(count)), 2)

    def refill(self):
        while self.range < 2**22:
            self.code, self.range = self.code << 8 | self.take(8), self.range << 8

    def ones(self, context):
        for count in range(10):
            chance = self.chances.get((context, count), 2048)
            bound = (self.range >> 12) * chance
            zero = self.code < bound
            self.code, self.range = (self.code, bound) if zero else (self.code - bound, self.range - bound)
            self.chances[context, count] = chance + ((4096 - chance) >> 4 if zero else -(chance >> 4))
            self.refill()
            if zero:
                return count

    def append(self, number, count):
        while count:
            step = min(count, 12)
            self.range >>= step
            part, self.code = divmod(self.code, self.range)
            number, count = number << step | part, count - step
            self.refill()
        return number

    def plain(self):
        length = self.append(0, 5)
        return self.append(1, length - 1) if length else 0

    def modelled(self, kind, owner):
        mean, high = self.means.get((kind, owner), 0), self.ones(kind)
        number = self.plain() if high == 9 else self.append(high, max(0, mean.bit_length() - 3))
        self.means[kind, owner] = 2 * number if high == 9 else mean - (mean >> 2) + number
        return number


def test_the_page_is_enough_to_decode_them():
    reader, periods, last, got = Reader(bytes.fromhex(VECTORS["Payload"])), [10, 1], {}, []
    channel, event, base = -1, 3, 0

    def unzigzag(number):
        return number >> 1 ^ -(number & 1)

    while len(got) < len(SENT):
        if channel >= 0:
            event = reader.ones(("event", min(event, 3)))
        if event == 3:
            channel = (channel + 1 + reader.modelled("switch", None)) % 2
            if channel not in last:
                assert reader.plain() == 0
                last[channel], event = {"sign": 1}, 6
        own = last[channel]
        if event == 4:
            own["flags"] = reader.plain()
        elif event == 5:
            own["time"] -= reader.plain() + periods[channel]
        elif event == 6:
            assert unzigzag(reader.plain()) == 0
            own["time"] = base = base ^ reader.plain()
            own["flags"], negative = divmod(reader.plain(), 2)
            own["value"] = reader.plain() ^ -negative
        elif event < 3:
            own["time"] += unzigzag(reader.modelled("jitter", channel)) if periods[channel] > 1 else 0
            steps = 1 + reader.modelled(("periods", event), channel)
            own["time"] += steps * periods[channel]
            if event < 2:
                own["sign"] *= 1 if event else -1
                own["value"] += own["sign"] * (1 + reader.modelled(("rise", steps > 1), channel))
        if event not in (3, 4, 5):
            got.append((channel, own["time"], 0 if own["flags"] & BAD else own["value"], own["flags"]))
    assert got == SENT


def live_frames():
    encoder = Encoder(2, [(0, 10, 0), (1, 1, 0)], 1024, 0)
    link = SimpleNamespace(wire=Wire(100), encoder=encoder, seed=SEED)
    live = Live(link, 0)
    for half, contents in (SENT[:3], HAS_PIECE), (SENT[3:], HAS_PIECE | CLOSES):
        points = Points(3)
        for channel, tick, value, flags in half:
            points.add(channel, 0, tick, value, flags)
        encode(encoder.state, points.records, encoder.frame, RECORDS)
        yield link.wire.buffer[: live.build(contents, False, 300)].hex(" ")


def test_the_page_is_enough_to_join_the_firmwares_pieces():
    frames = [VECTORS["First live frame"], VECTORS["Second live frame"]]
    assert list(live_frames()) == frames
    seed, so_far = SEED, b""
    for frame in frames:
        message = _unstuff(bytes.fromhex(frame).strip(b"\0"))
        crc = zlib.crc32(message[:-4], seed)
        assert crc == int.from_bytes(message[-4:], "little")
        number, length, *text = message[3:-4] if message[0] & 1 else message[1:-4]
        assert (number // 4, length) == (3, len(text))
        carry = bool(so_far) and so_far[-1] % 2 != number // 2 % 2
        so_far = (int.from_bytes(so_far) + carry).to_bytes(len(so_far)) + bytes(text[:-1])
        payload = (int.from_bytes(so_far) + number % 2).to_bytes(len(so_far)) + bytes(text[-1:])
        seed = crc % 2**30 | 1
    assert payload.hex(" ") == VECTORS["Payload"]
