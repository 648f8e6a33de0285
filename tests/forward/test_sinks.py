"""Each sink against its server, with rows made here."""

import ssl
import subprocess
import time
from email.utils import formatdate
from socketserver import StreamRequestHandler, TCPServer
from threading import Thread
from urllib.parse import unquote

import polars as pl
import pytest

from rigs.servers import HOST, Fledge, WebServer, program
from swinggate_common.errors import Failure, UserError
from swinggate_host.forward.delivery import Delivery, Patience
from swinggate_host.forward.forwarder import sink_for
from swinggate_host.forward.repeats import number_repeats
from swinggate_host.forward.target import PASSWORD, TOKEN, USERNAME, parse_target
from swinggate_host.wire.table import SCHEMA

AWKWARD = ["</script>", "=1+1", "a,b c", "+/#", "'; DROP", 'say "hi', "C:\\", "a\\,b", "two\nlines", "50%2F", "é\uffff"]
LOGIN = {USERNAME: "operator", PASSWORD: "s3cret-word"}
NOW = 1_700_000_000_000_000


def rows_of(*points):
    """Each is (microseconds, point, value or text or None)."""
    rows = [
        (time, f"tank.{point}", "tank", point)
        + ((None, value) if isinstance(value, str) else (value, None))
        + ("bad|lost" if value is None else "good", reading)
        for reading, (time, point, value) in enumerate(points)
    ]
    table = pl.DataFrame(rows, SCHEMA, orient="row").with_columns(gateway=pl.lit("site a"), unit=pl.lit(""))
    return number_repeats(table, {})[0]


ONE = rows_of((NOW, "level", -1.5))
AWKWARD_ROWS = rows_of(*((NOW + at, name, name) for at, name in enumerate(AWKWARD)))


def send(url, rows, environment=None, patience=0, **options):
    """The rows set aside, as (point, reason)."""
    target = parse_target(url, environment or {}, **options)
    delivery = Delivery(sink_for(target), target, Patience(patience))
    try:
        return [row for table in delivery.send(rows) for row in table.select("point", "reason").rows()]
    finally:
        delivery.close()


def test_mqtt_names_stay_one_topic_level_and_labels_stay_text(mosquitto):
    with mosquitto() as broker:
        broker.subscribe()
        assert send(f"{broker.url}/plant/north", AWKWARD_ROWS) == []
        messages = broker.received()
    assert [list(map(unquote, topic.split("/"))) for topic, _ in messages] == [
        ["plant", "north", "site a", "tank", name] for name in AWKWARD
    ]
    assert [payload["value"] for _, payload in messages] == AWKWARD


def test_mqtt_payloads_carry_time_gaps_and_repeats(mosquitto):
    with mosquitto() as broker:
        broker.subscribe()
        send(broker.url, rows_of((NOW, "level", -1.5), (NOW, "level", None)))
        messages = broker.received()
    same = {"time": "2023-11-14T22:13:20.000000Z", "gateway": "site a", "signal": "tank.level"}
    assert messages == [
        ("swinggate/site a/tank/level", same | {"value": -1.5, "quality": "good"}),
        ("swinggate/site a/tank/level", same | {"value": None, "quality": "bad|lost", "repeat": 1}),
    ]


@pytest.mark.parametrize("limit", ["max_packet_size", "message_size_limit"])
def test_mqtt_sets_aside_a_message_too_large(mosquitto, limit):
    with mosquitto(f"allow_anonymous true\n{limit} 300") as broker:
        broker.subscribe()
        points = [(NOW + at, "a", at) for at in range(200)]
        refused = send(broker.url, rows_of(*points[:50], (NOW, "b", "x" * 400), *points[50:]), patience=30)
        assert [point for point, _ in refused] == ["b"]
        assert {payload["value"] for _, payload in broker.received()} == set(range(200))


def test_mqtt_login_and_access_rules_are_not_refused_rows(mosquitto, tmp_path):
    passwords, rules = tmp_path / "passwords", tmp_path / "rules"
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", passwords, *LOGIN.values()], check=True)
    rules.write_text("user operator\ntopic write allowed/#\n")
    with mosquitto(f"password_file {passwords}\nacl_file {rules}") as broker:
        assert send(f"{broker.url}/allowed", ONE, LOGIN) == []
        with pytest.raises(UserError, match="access is denied"):
            send(f"{broker.url}/allowed", ONE, LOGIN | {PASSWORD: "wrong"})
        with pytest.raises(UserError, match="access rules deny"):
            send(f"{broker.url}/other", ONE, LOGIN)


def test_mqtt_has_a_client_id_and_does_without_retention(mosquitto, capsys):
    with mosquitto("allow_anonymous true\nallow_zero_length_clientid false\nretain_available false") as broker:
        assert send(broker.url, ONE) == []
        assert send(broker.url, pl.concat([ONE, ONE.with_columns(gateway=pl.lit("b"))]), client_id="north") == []
        log = (broker.folder / "log").read_text()
    assert " as swinggate" in log and " as north " in log and " as north-" in log
    assert "retains no messages" in capsys.readouterr().err


def test_mqtt_falls_back_to_an_old_broker_with_a_warning(capsys):
    published = []

    class OldBroker(StreamRequestHandler):
        def handle(self):
            while kind := self.rfile.read(1):
                body = self.rfile.read(self.rfile.read(1)[0])
                if kind == b"\x10":
                    self.wfile.write(b"\x20\x02\x00" + bytes([body[6] != 4]))
                elif kind == b"\x32":
                    published.append(body)
                    self.wfile.write(b"\x40\x02" + body[2 + body[1] :][:2])

    with TCPServer((HOST, 0), OldBroker) as broker:
        Thread(target=broker.serve_forever, args=[0.01], daemon=True).start()
        assert send(f"mqtt://{HOST}:{broker.server_address[1]}/p", rows_of((NOW, "a", 1))) == []
        broker.shutdown()
    assert len(published) == 1 and "only MQTT 3.1.1" in capsys.readouterr().err


def test_mqtt_verifies_tls(mosquitto, certificate):
    with mosquitto("allow_anonymous true\ncertfile {}\nkeyfile {}".format(*certificate)) as broker:
        url = broker.url.replace("mqtt", "mqtts")
        assert send(url, pl.concat([ONE] * 100), ca_file=certificate[0]) == []
        with pytest.raises(UserError, match="not trusted"):
            send(url, ONE)
        with pytest.raises(UserError, match="not trusted"):
            send(url.replace("127.0.0.1", "localhost"), ONE, ca_file=certificate[0])


def test_influxdb_keeps_names_and_labels_as_text(influxdb, database):
    assert send(influxdb.url(database), pl.concat([AWKWARD_ROWS, rows_of((NOW + 99, "level", -1e-7))])) == []
    *labels, number = influxdb.rows(database)
    assert [(unquote(row["signal"]), unquote(row["text"])) for row in labels] == [(f"tank.{x}", x) for x in AWKWARD]
    assert [row["signal"] for row in labels[:5]] == [f"tank.{name}" for name in AWKWARD[:5]]
    assert (number["gateway"], number["value"], number["time"]) == ("site a", -1e-7, (NOW + 99) * 1000)


def test_influxdb_keeps_every_repeated_time_and_gap_once_however_often_sent(influxdb, database):
    points = [(NOW + time, "level", value) for value, time in enumerate([1, 2, 3, 2, 3, 4, 2] + [9] * 2100)]
    for _ in range(2):
        send(influxdb.url(database), rows_of(*points, (NOW + 9, "level", None)))
    rows = influxdb.rows(database)
    assert sorted(row["value"] for row in rows if row["quality"] == "good") == list(range(len(points)))
    assert [row["value"] for row in rows if row["quality"] == "bad|lost"] == [None]
    assert {row["time"] // 1000 - NOW for row in rows} == {1, 2, 3, 4, 9}


def test_influxdb_rows_refused_for_good_are_found_and_the_rest_flow(influxdb, database):
    influxdb.request("/write", f"swinggate_points text=1 {NOW * 1000}", db=database)
    points = [(NOW + at, "level", at) for at in range(1, 40)]
    points[7], points[30] = (NOW, "state", "on"), (10**17, "far", 1)
    (first, conflict), (second, too_late) = send(influxdb.url(database), rows_of(*points))
    assert (first, second) == ("state", "far")
    assert "field type conflict" in conflict and "unable to parse" in too_late
    assert len(influxdb.rows(database)) == 1 + 37


def test_influxdb_rows_past_its_retention_are_set_aside(influxdb):
    influxdb.query("CREATE DATABASE brief WITH DURATION 1h")
    refused = send(influxdb.url("brief"), rows_of(*((at, "level", 1) for at in range(3000))))
    assert len(refused) == 3000 and "retention" in refused[0][1]


def test_influxdb_missing_database_or_policy_is_not_a_refused_row(influxdb, database):
    with pytest.raises(UserError, match="database not found"):
        send(influxdb.url("absent"), ONE)
    with pytest.raises(UserError, match="retention policy not found"):
        send(influxdb.url(database) + "&rp=absent", ONE)


def test_influxdb_with_a_login_and_a_small_body_limit(new_influxdb):
    login = dict(zip("up", LOGIN.values(), strict=True))
    with new_influxdb("auth-enabled = true\nmax-body-size = 20000") as server:
        server.query("CREATE USER operator WITH PASSWORD 's3cret-word' WITH ALL PRIVILEGES")
        server.query("CREATE DATABASE plant", **login)
        with pytest.raises(UserError, match="access is denied"):
            send(server.url("plant"), ONE, LOGIN | {PASSWORD: "wrong"})
        assert send(server.url("plant"), rows_of(*((NOW + at, "level", at) for at in range(5000))), LOGIN) == []
        assert len(server.rows("plant", **login)) == 5000


def test_influxdb_2_gets_its_token_and_bucket():
    with WebServer(lambda *_: (204, "")) as server:
        send(f"{server.url}/api/v2/write?org=my org&bucket=plant", ONE, {TOKEN: "t0ken==\r\n"})
    ((path, headers, body),) = server.requests
    assert (path, headers["Authorization"]) == ("/api/v2/write?bucket=plant&org=my+org", "Token t0ken==")
    series = b"swinggate_points,gateway=site\\ a,signal=tank.level"
    assert body == series + b' quality="good",value=-1.5 1700000000000000000'


@pytest.mark.parametrize("status", [200, 400, 401, 403, 404])
@pytest.mark.parametrize("path", ["/write?db=plant", "/sensor-reading"])
def test_another_kind_of_server_neither_confirms_nor_refuses_rows(status, path):
    with WebServer(lambda _, headers, __: (status, f"I got {headers['Authorization']} s3cret-word")) as server:
        with pytest.raises(UserError) as caught:
            send(server.url + path, ONE, LOGIN)
    assert str(caught.value).endswith("I got Basic *** ***")


def test_a_redirect_is_not_followed():
    with WebServer(lambda *_: (204, "")) as other:
        with WebServer(lambda *_: (307, "", ("Location", f"{other.url}/write?db=plant"))) as server:
            with pytest.raises(UserError, match="redirects"):
                send(f"{server.url}/write?db=plant", ONE, LOGIN)
    assert other.requests == []


def test_a_busy_server_is_tried_again_within_patience(capsys):
    statuses = iter([503, 429, 204, 500])
    with WebServer(lambda *_: (next(statuses), "")) as server:
        assert send(f"{server.url}/write?db=plant", ONE, patience=30) == []
        assert len(server.requests) == 3 and "taking rows again" in capsys.readouterr().err
        with pytest.raises(Failure, match="HTTP 500"):
            send(f"{server.url}/write?db=plant", ONE)


RETENTION = "partial write: points beyond retention policy dropped=500"
OUTSIDE = "dml handler error: data in table swinggate_points is outside of the retention period: minimum acceptable"


@pytest.mark.parametrize(
    "reply",
    [
        (422, RETENTION),
        (500, f"unexpected error writing points to database: {RETENTION}"),
        (
            422,
            "partial write: dropped 500 points outside retention policy of duration 720h dropped=500 for database: 0",
        ),
        (422, OUTSIDE),
        (403, OUTSIDE),
    ],
)
def test_each_influxdb_says_past_retention_its_own_way_and_a_few_requests_find_the_edge(reply):
    taken = set()

    def answer(_path, _headers, body):
        times = {int(line.rpartition(b" ")[2]) // 1000 for line in body.splitlines()}
        taken.update(times if min(times) >= NOW else ())
        return reply if min(times) < NOW else (204, "")

    points = [(NOW + at, "new" if at >= 0 else "old", 1) for at in (0, 1, *range(-500, 0), 2, 3)]
    with WebServer(answer) as server:
        refused = send(f"{server.url}/api/v2/write?bucket=plant", rows_of(*points))
    assert [point for point, _ in refused] == ["old"] * 500
    assert taken == {NOW + at for at in range(4)} and len(server.requests) <= 12


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("/api/v2/write?bucket=a&precision=s", "write buffer error: line protocol parse failed: invalid column type"),
        ("/api/v3/write_lp?db=a&precision=second&no_sync=true", "parsing failed for write_lp endpoint"),
    ],
)
def test_influxdb_3_refuses_one_row_and_takes_the_rest(path, text):
    points = [(NOW + at, "state", "clash" if at == 5 else "idle") for at in range(8)]
    with WebServer(lambda _, __, body: (400, text) if b"clash" in body else (204, "")) as server:
        assert len(send(server.url + path, rows_of(*points), {TOKEN: "t0ken"})) == 1
    assert sum(body.count(b"idle") for *_, body in server.requests if b"clash" not in body) == 7
    assert {(path, headers["Authorization"]) for path, headers, _ in server.requests} <= {
        ("/api/v2/write?bucket=a", "Token t0ken"),
        ("/api/v3/write_lp?db=a&precision=nanosecond", "Bearer t0ken"),
    }


@pytest.mark.parametrize("is_date", [False, True])
def test_a_pause_that_the_server_asks_for_is_kept(is_date):
    pause = formatdate(time.time() + 600, usegmt=True) if is_date else "600"
    replies, waits = iter([(429, "over quota", ("Retry-After", pause))] * 2 + [(204, "")]), []
    with WebServer(lambda *_: next(replies)) as server:
        with pytest.raises(Failure, match="asks for a pause"):
            send(f"{server.url}/write?db=plant", ONE, patience=30)
        target = parse_target(f"{server.url}/write?db=plant", {})
        assert Delivery(sink_for(target), target, Patience(30, is_firm=False), waits.append).send(ONE) == []
    assert waits == [pytest.approx(600, abs=100)]


def test_fledge_gets_every_number_as_a_float():
    values = [21, 23.5, -0.0, 1e22, 1e-7]
    with Fledge() as server:
        send(server.url, rows_of(*((NOW + at, "level", value) for at, value in enumerate(values))))
    assert [repr(each["readings"]["level"]) for each in server.readings] == [repr(float(each)) for each in values]


def test_fledge_takes_readings_with_gaps_as_text():
    rows = rows_of((NOW, "level", -1.5), (NOW, "state", "=1+1"), (NOW + 1, "level", None))
    with Fledge() as server:
        assert send(server.url, rows.with_columns(reading=pl.Series([1, 1, 2]))) == []
        assert send(server.url, AWKWARD_ROWS) == []
    asset = {"asset": "http-site a/tank"}
    assert server.readings[:2] == [
        asset | {"timestamp": "2023-11-14T22:13:20.000000Z", "readings": {"level": -1.5, "state": "=1+1"}},
        asset | {"timestamp": "2023-11-14T22:13:20.000001Z", "readings": {"level:quality": "bad|lost"}},
    ]
    assert [each["readings"] for each in server.readings[2:]] == [{name: name} for name in AWKWARD]


def test_fledge_refusing_one_reading_repeats_the_earlier_ones_only_once():
    with Fledge(lambda item: "odd" in item["readings"]) as server:
        refused = send(server.url, rows_of(*((NOW + at, "odd" if at == 6 else "level", at) for at in range(8))))
    assert [point for point, _ in refused] == ["odd"]
    assert [each["readings"]["level"] for each in server.readings] == [*range(6), *range(6), 7]


def test_https_is_verified(certificate):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*certificate)
    with Fledge(tls=tls) as server:
        with pytest.raises(UserError, match="not trusted"):
            send(server.url, ONE, LOGIN)
        assert server.requests == []
        send(server.url, ONE, ca_file=certificate[0])
    assert len(server.readings) == 1
