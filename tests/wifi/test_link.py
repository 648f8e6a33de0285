"""A simulated gateway and a real collector, through each fault of the radio."""

import pytest

from rigs.wifi import LINK, radio_for
from swinggate.wifi import radio
from swinggate_host.collector.wifi_states import wifi_state
from swinggate_sim.board.radio import Air
from tests.wifi.gateways import RATE, add_counter, counting_plan, link_of, stored

STEP = 0.05
BOARDS = ["pico_w", "esp32"]


def catch_up(site, printed, limit):
    """Every reading so far is stored, once. Returns how long that took."""
    wanted = len(printed)
    began = site.seconds
    while wanted - 1 not in stored(site):
        before = site.collector.stored["pump"]
        site.run_until(lambda n=before: site.collector.stored["pump"] > n, began + limit - site.seconds, STEP)
    assert stored(site)[:wanted] == printed[:wanted]
    return site.seconds - began


def state_of(site, board):
    board.receive()
    board.send(b"\r")
    site.run(1.5, STEP)
    return wifi_state(board.receive().decode(errors="replace"))


@pytest.mark.parametrize("kind", [*BOARDS, "pico2_w", "esp32s3", "esp32c3"])
def test_readings_arrive(site, kind):
    board, printed = add_counter(site, counting_plan(board=kind))
    assert state_of(site, board) == "still joining"
    site.run(5, STEP)
    assert catch_up(site, printed, 2) < 1.5
    assert state_of(site, board) == "connected"
    assert list(link_of(board).counters) == [60, 1, 0, 0, 0]
    assert (site.warnings, link_of(board).error) == ([], b"")


def test_nothing_is_lost_or_doubled_in_bad_air(site):
    board, printed = add_counter(site, radio=radio_for("pump", air=Air(0.02, jitter=0.3, loss=0.3, repeats=0.2)))
    for _ in range(4):
        site.run(30, STEP)
        board.radio.change_address()
    catch_up(site, printed, 60)
    assert board.boots == 1 and link_of(board).counters[radio.REJECTED]


def test_a_new_address_keeps_the_connection(site):
    board, printed = add_counter(site)
    site.run(5, STEP)
    board.radio.change_address()
    site.run(5, STEP)
    catch_up(site, printed, 2)
    assert link_of(board).counters[radio.CONNECTIONS] == 1


def test_a_collector_that_restarts_is_found_again(site):
    board, printed = add_counter(site)
    site.run(5, STEP)
    site.start_collector()
    site.run(1, STEP)
    assert catch_up(site, printed, 15) < 10
    assert list(link_of(board).counters)[1:4] == [2, 0, 0]


def test_a_board_that_restarts_takes_its_own_place(site):
    board, _ = add_counter(site)
    site.run(5, STEP)
    before = set(site.collector.sessions)
    board.cut_power()
    site.run(5, STEP)
    ((port, session),) = site.collector.sessions.items()
    assert port not in before and session.link.admitted and not site.warnings


@pytest.mark.parametrize("kind", BOARDS)
@pytest.mark.parametrize(("cure", "limit", "restarts"), [("socket", 12, 0), ("rejoin", 27, 0), ("restart", 170, 1)])
def test_a_radio_that_says_it_is_joined_and_carries_nothing(site, kind, cure, limit, restarts):
    board, printed = add_counter(site, counting_plan(board=kind))
    site.run(5, STEP)
    board.radio.needs = cure
    site.run(1, STEP)
    catch_up(site, printed, limit)
    counters = link_of(board).counters
    assert (bool(counters[radio.REJOINS]), counters[radio.RADIO_RESTARTS]) == (cure != "socket", restarts)
    assert board.boots == 1


@pytest.mark.parametrize("kind", BOARDS)
@pytest.mark.parametrize(
    ("fact", "wrong", "words"),
    [
        ("password", b"changed", "wrong password"),
        ("ssid", b"renamed", "no network of that name is in range"),
        ("is_in_range", False, "no network of that name is in range"),
        ("join_seconds", 1000, "the network does not let it join"),
    ],
)
def test_a_failed_join_is_told_in_words_and_tried_again(site, cli, kind, fact, wrong, words):
    network = radio_for("pump")
    right = getattr(network, fact)
    setattr(network, fact, wrong)
    board, printed = add_counter(site, counting_plan(board=kind), radio=network)
    site.run(25, STEP)
    assert state_of(site, board) == words
    setattr(network, fact, right)
    catch_up(site, printed, 25)
    assert f"Wi-Fi at -60 dBm, with 2 rejoins; its last trouble: {words}\n" in cli("status", "--db", site.path)[1]


def test_a_long_outage_neither_resets_the_board_nor_keeps_stopping_it(site):
    board, _ = add_counter(site)
    site.run(5, STEP)
    site.stop_collector()
    site.run(3000, 0.5)
    assert board.boots == 1 and link_of(board).counters[radio.RADIO_RESTARTS] == 3
    assert link_of(board).error == b"the collector does not answer"
    site.start_collector()
    assert site.run_until(lambda: site.collector.sessions, 10, STEP) < 5


def test_joining_and_resolving_hold_up_no_pass(site):
    network = radio_for("pump")
    plan = counting_plan(link=LINK.replace("127.0.0.1", "historian.example"))
    board, printed = add_counter(site, plan, radio=network)
    site.run(12, STEP)
    assert state_of(site, board) == "the collector's name is not found"
    network.names["historian.example"] = "127.0.0.1"
    catch_up(site, printed, 5)
    assert len(printed) >= (site.seconds - 1) * RATE - 1


def test_a_local_name_is_asked_for_by_multicast(site):
    plan = counting_plan(link=LINK.replace("127.0.0.1", "pi.local"))
    assert "'224.0.0.251', 5353" in plan.source
    _, printed = add_counter(site, plan, radio=radio_for("pump", names={"pi.local": "127.0.0.1"}))
    site.run(5, STEP)
    catch_up(site, printed, 2)


def test_a_hello_longer_than_a_datagram_arrives(site):
    inputs = "".join(f"points.p{number * 7919 % 1009}_{number**5:x} = {{}}\n" for number in range(150))
    plan = counting_plan(link=f'[[input]]\ntype = "text"\nname = "u"\nrx = 1\n{inputs}{LINK}')
    assert len(plan.builder.streams[0].description.pack()) > 1100
    _, printed = add_counter(site, plan, radio=radio_for("pump", air=Air(loss=0.3)))
    site.run(10, STEP)
    catch_up(site, printed, 120)


def test_a_text_output_keeps_the_console_to_itself(site):
    board, printed = add_counter(site, counting_plan(link=f'{LINK}[[output]]\ntype = "text"\n'))
    site.run(5, STEP)
    assert state_of(site, board) == ""
    catch_up(site, printed, 2)


def test_a_long_latency_keeps_the_radio_silent_and_the_connection_open(site):
    board, _ = add_counter(site, counting_plan(link=LINK + 'latency = "2m"'))
    site.run(10, STEP)
    datagrams = []
    site.network.up = site.network.down = lambda datagram: datagrams.append(datagram) or [datagram]
    site.run(400, 0.25)
    assert link_of(board).counters[radio.CONNECTIONS] == 1 and len(datagrams) < 60 and site.warnings == []
    site.start_collector()
    link_of(board).hurry()
    site.run_until(lambda: site.collector.sessions, 12, STEP)
