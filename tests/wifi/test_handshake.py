"""What the handshake and the cipher keep out. Every datagram here stays inside the test."""

import re
import tracemalloc
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rigs.wifi import key_of, radio_for
from swinggate.core.gateway import Hardware
from swinggate.wifi import datagrams
from swinggate.wifi.connection import LAST_COUNT, Connection
from swinggate.wifi.datagrams import FROM_BOARD, FROM_COLLECTOR, HEADER, REPLY, REQUEST, TAG
from swinggate.wifi.resolver import Resolver
from swinggate_host.collector.listener import MOST_PEERS, MOST_UNANSWERED, SILENCE, Listener
from swinggate_sim.board import network
from tests.collector.rig import query
from tests.wifi.gateways import add_counter, counting_plan, link_of, stored

STEP = 0.05
KEY, ADDRESS = bytes(range(32)), ("127.0.0.1", 49152)
PAGE = Path(__file__).parents[2] / "docs" / "protocol.md"


def hardware_of(chip=b"chip"):
    hardware = Hardware(lambda: 0, 1)
    hardware.unique_id = chip
    hardware.load = lambda _: SimpleNamespace(aes=network.Aes, urandom=bytes)
    return hardware


class Ends:
    """A board's connection and a listener, with nothing between them."""

    def __init__(self, urandom=None):
        self.replies, self.warnings = [], []
        self.board = Connection(hardware_of(), b"pump", KEY)
        send = lambda datagram, _: self.replies.append(datagram)  # noqa: E731
        self.listener = Listener(send, self.warnings.append, urandom or Random(1).randbytes)
        self.listener.use_keys({"pump": KEY}, 0)

    def give(self, datagram, address=ADDRESS):
        """Returns the replies."""
        self.replies.clear()
        self.listener.receive(bytes(datagram), address, 0)
        return list(self.replies)

    def connect(self, board=None, address=ADDRESS):
        board = board or self.board
        board.begin()
        (reply,) = self.give(board.request)
        assert board.accept(bytearray(reply), 0, len(reply))
        self.give(self.sealed(b"", board), address)

    def sealed(self, carried, board=None):
        board = board or self.board
        return bytes(board.datagram[: board.seal(bytearray(carried), 0, len(carried))])

    def written(self, carried):
        self.listener.write(self.listener.events[0].port, carried)
        return self.replies[-1]

    def opens(self, datagram):
        return self.board.open(bytearray(datagram), 0, len(datagram))


def spoiled(datagram):
    """With each bit changed, cut at each byte, and lengthened; and the last two with the length put right."""
    flips = [
        datagram[:at] + bytes([byte ^ 1 << bit]) + datagram[at + 1 :]
        for at, byte in enumerate(datagram)
        for bit in range(8)
    ]
    resized = [*(datagram[:size] for size in range(1, len(datagram))), datagram + b"\0"]
    return [*flips, *resized, *(each[:1] + len(each).to_bytes(2) + each[3:] for each in resized if len(each) > 2)]


def test_the_vectors_on_the_protocol_page():
    section = PAGE.read_text(encoding="utf-8").partition("## Wi-Fi")[2]
    vectors = {name: bytes.fromhex(digits) for name, digits in re.findall(r"\| ([^|]+) \| `([0-9a-f ]+)` \|", section)}
    ends = Ends(lambda _: vectors["Collector's nonce"])
    ends.board.request = vectors["Request"]
    assert ends.give(vectors["Request"]) == [vectors["Reply"]]
    assert ends.board.accept(bytearray(vectors["Reply"]), 0, len(vectors["Reply"]))
    assert ends.sealed(b"") == vectors["Board's first, empty"]
    assert ends.give(vectors["Board's first, empty"]) == [vectors["Collector's first, empty"]]
    assert ends.written(b"#02000000007da4e2bc\r") == vectors["Collector's second"]
    assert ends.opens(vectors["Collector's second"])


def test_no_changed_or_cut_handshake_is_taken():
    ends = Ends()
    ends.board.begin()
    assert not any(map(ends.give, spoiled(ends.board.request)))
    (reply,) = ends.give(ends.board.request)
    assert len(reply) < len(ends.board.request)
    assert not any(ends.board.accept(bytearray(each), 0, len(each)) for each in spoiled(reply))
    assert not ends.listener.events and len(ends.warnings) == 2


def test_no_changed_cut_replayed_late_or_reflected_datagram_is_taken():
    ends = Ends()
    ends.connect()
    late_up, up = ends.sealed(b"late"), ends.sealed(b"data")
    late_down, down = ends.written(b"late"), ends.written(b"an ack")
    for each in [*spoiled(up), down, bytes([FROM_BOARD]) + down[1:]]:
        assert not ends.give(each)
    assert not any(map(ends.opens, [*spoiled(down), up, bytes([FROM_COLLECTOR]) + up[1:]]))
    for each in (up, up, late_up):
        ends.give(each)
    assert [event.received for event in ends.listener.events[1:]] == [b"data"]
    assert list(map(ends.opens, (down, down, late_down))) == [True, False, False]


def test_a_replayed_conversation_opens_nothing_and_disturbs_nothing():
    ends = Ends()
    ends.board.begin()
    request = ends.board.request
    (reply,) = ends.give(request)
    assert ends.give(request) == [reply]
    assert ends.board.accept(bytearray(reply), 0, len(reply))
    ends.give(first := ends.sealed(b"first"))
    assert not ends.board.accept(bytearray(reply), 0, len(reply))
    assert ends.give(request, ("127.0.0.2", 1)) != [reply]
    ends.give(first, ("127.0.0.2", 1))
    ends.give(ends.sealed(b"second"))
    assert [event.received for event in ends.listener.events] == [b"", b"first", b"second"]
    ends.board.begin()
    assert not ends.board.accept(bytearray(reply), 0, len(reply))


def test_a_connection_ends_before_its_count_would_wrap():
    ends = Ends()
    ends.connect()
    ends.board.sent = LAST_COUNT - 1
    ends.give(ends.sealed(b"last"))
    assert ends.listener.events[-1].received == b"last" and not ends.board.sealing


def test_strangers_and_replays_cost_no_memory_and_few_warnings():
    ends, random = Ends(), Random(2)
    requests = [ends.board.begin() or ends.board.request for _ in range(200)]

    def flood():
        for request in requests:
            address = "127.0.0.1", random.randrange(65536)
            ends.give(request, address)
            for kept in (3, 11):  # an unknown name, and a wrong tag
                assert not ends.give(request[:kept] + random.randbytes(len(request) - kept), address)

    tracemalloc.start()
    flood()
    before = tracemalloc.get_traced_memory()[0]
    for _ in range(5):
        flood()
    grown = tracemalloc.get_traced_memory()[0] - before
    tracemalloc.stop()
    assert grown < 20_000 and len(ends.warnings) == 2 and not ends.listener.events


def test_one_key_opens_only_so_many_ports_and_silence_closes_them():
    ends = Ends()
    for number in range(20):
        ends.connect(Connection(hardware_of(bytes([number])), b"pump", KEY), ("127.0.0.1", number))
    kinds = [event.kind for event in ends.listener.events]
    assert kinds.count("opened") - kinds.count("closed") == MOST_PEERS
    for event in ends.listener.events * (MOST_UNANSWERED + 1):
        if event.kind == "opened":
            ends.listener.write(event.port, b"#")
    ends.listener.expire(SILENCE + 1)
    assert [event.kind for event in ends.listener.events].count("closed") == 20


KINDS = st.sampled_from([REQUEST, REPLY, FROM_BOARD, FROM_COLLECTOR, 0, 255])
BODIES = st.sampled_from([0, HEADER, HEADER + TAG, datagrams.REQUEST_SIZE, datagrams.REPLY_SIZE]).flatmap(
    lambda size: st.binary(min_size=max(0, size - 4), max_size=size + 1)
)


@settings(max_examples=400)
@given(KINDS, BODIES, st.integers(0, 20), st.booleans())
def test_the_handshake_takes_nothing_made_up(kind, body, kept, is_connected):
    """Each has a true length, and starts as a real one does, so that it gets past the first checks."""
    ends = Ends()
    ends.connect() if is_connected else ends.board.begin()
    real = ends.sealed(bytes(30)) if is_connected else ends.board.request
    datagram = bytes([kind]) + (3 + len(body)).to_bytes(2) + real[3 : 3 + min(kept, len(body))] + body[kept:]
    events = len(ends.listener.events)
    assert not ends.give(datagram) and len(ends.listener.events) == events
    assert not ends.board.accept(bytearray(datagram), 0, len(datagram))
    assert not (is_connected and ends.opens(datagram))


@given(st.binary(max_size=80), st.integers(0, 60))
def test_any_dns_answer_gives_an_address_or_nothing(noise, kept):
    resolver = Resolver(hardware_of(), b"\x02pi\x00", "127.0.0.1", 53)
    resolver.ask(SimpleNamespace(getaddrinfo=lambda *_: [[0]]), SimpleNamespace(sendto=lambda *_: None), None)
    answer = network.dns_answer(resolver.query, {"pi": "127.0.0.9"})
    assert re.fullmatch(r"(\d+(\.\d+){3})?", resolver.address_in(answer[:kept] + noise))


def test_a_dns_answer_may_start_with_an_alias():
    resolver = Resolver(hardware_of(), b"\x02pi\x00", "127.0.0.1", 53)
    resolver.query = question = bytes.fromhex("1234 0100 0001 0000 0000 0000 02706900 0001 0001")
    records = "c00c 0005 0001 0000003c 0004 0161c00c" + "0161c00c 0001 0001 0000003c 0004 7f000009"
    answer = bytes.fromhex("1234 8180 0001 0002 0000 0000") + question[12:] + bytes.fromhex(records)
    assert resolver.address_in(b"\0" + answer[1:]) == ""
    assert resolver.address_in(answer) == "127.0.0.9"


def has_nothing(site):
    return not any(query(site.path, f"SELECT 1 FROM {table}") for table in ("boots", "kept", "log_lines", "healths"))


def test_a_wrong_key_stores_nothing_and_the_data_waits_for_the_right_one(site):
    board, printed = add_counter(site)
    site.network.listener.use_keys({"pump": key_of("another")}, 0)
    site.run(15, STEP)
    assert has_nothing(site) and not link_of(board).queue.acked_to
    assert len(site.warnings) == 1 and "has another key" in site.warnings[0]
    site.network.listener.use_keys(site.network.keys, 0)
    site.run(8, STEP)
    assert stored(site)[:70] == printed[:70]
    site.network.listener.use_keys({}, 0)
    site.run(1, STEP)
    assert not site.collector.sessions


def test_a_gateway_cannot_write_under_another_name(site):
    board, _ = add_counter(site, counting_plan("boiler"), radio=radio_for("pump"))
    link_of(board).port.connection.name = b"pump"
    site.network.listener.use_keys({name: key_of(name) for name in ("pump", "boiler")}, 0)
    site.run(15, STEP)
    assert has_nothing(site) and not link_of(board).queue.acked_to
    assert "it has the key of 'pump', and calls itself 'boiler'" in site.warnings[0]


@pytest.mark.parametrize("fault", ["changed", "cut", "replayed", "reflected"])
def test_spoiled_traffic_stores_nothing_and_acks_nothing_away(site, fault):
    board, printed = add_counter(site)
    ups, downs, random = [], [], Random(3)
    site.network.up = lambda datagram: ups.append(datagram) or [datagram]
    site.network.down = lambda datagram: downs.append(datagram) or [datagram]
    site.run(6, STEP)

    def spoil(datagram, earlier, opposite):
        at = random.randrange(len(datagram))
        return {
            "changed": [datagram[:at] + bytes([datagram[at] ^ 4]) + datagram[at + 1 :]],
            "cut": [datagram[:at]],
            "replayed": random.sample(earlier, 3),
            "reflected": [datagram[:1] + each[1:] for each in random.sample(opposite, 3)] + opposite[-1:],
        }[fault]

    site.network.up = lambda datagram: spoil(datagram, ups, downs)
    site.network.down = lambda datagram: spoil(datagram, downs, ups)
    site.run(1, STEP)  # for what was already on its way
    before = stored(site), link_of(board).queue.acked_to
    site.run(20, STEP)
    assert (stored(site), link_of(board).queue.acked_to) == before
    site.network.up = site.network.down = lambda datagram: [datagram]
    site.run(12, STEP)
    assert stored(site)[:150] == printed[:150]


def test_no_nonce_repeats_under_a_key_across_power_cuts_and_replayed_handshakes(site, monkeypatch):
    """The board's random source is stuck, each boot keeps the same time, and it is offered earlier replies."""
    used, requests, replies, real_seal = [], [], [], Connection.seal

    def seal(connection, *arguments):
        key = bytearray(16)
        connection.sealing.encrypt(key, key)  # which names it
        size = real_seal(connection, *arguments)
        used.append((bytes(key), bytes(connection.datagram[datagrams.COUNT_AT : HEADER])))
        return size

    def up(datagram):
        if datagram[0] != REQUEST:
            return [datagram]
        requests.append(datagram)
        return requests[::-1][:2]

    def down(datagram):
        if datagram[0] != REPLY:
            used.append((datagram[3:HEADER], "collector"))
            return [datagram]
        replies.append(datagram)
        return [*replies[-3:], datagram]

    monkeypatch.setattr(Connection, "seal", seal)
    board, _ = add_counter(site, urandom=bytes)
    site.network.up, site.network.down = up, down
    for turn in range(12):
        site.run(14 if turn % 3 == 0 else 6, STEP)
        site.start_collector() if turn % 3 == 2 else board.cut_power()
    assert len(used) == len(set(used)) > 500
    assert len({key for key, count in used if count != "collector"}) == 12
