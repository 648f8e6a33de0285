"""URLs are only parsed here. Nothing connects."""

import pytest

from swinggate_common.errors import UserError
from swinggate_host.forward.target import PASSWORD, TOKEN, USERNAME, parse_target


@pytest.mark.parametrize(
    ("url", "environment", "message"),
    [
        ("mqtt://me:s3cret@localhost", {}, "must not hold credentials"),
        ("mqtt://me:s3cret/x@localhost", {}, "must not hold credentials"),
        ("http://localhost/write?db=a&u=me&p=s3cret", {}, "takes db, rp, consistency"),
        ("http://localhost/api/v3/write_lp?precision=ns", {}, "db=NAME"),
        ("http://localhost/api/v2/write?org=a", {}, "bucket=NAME"),
        ("http://localhost:8086", {}, "what kind of server"),
        ("localhost:1883", {}, "cannot read"),
        ("mqtt://localhost:s3cret", {}, "cannot read"),
        ("mqtt://localhost/a/#", {}, "cannot read"),
        ("mqtt://localhost", {PASSWORD: "s3cret"}, "Set both"),
        ("mqtt://localhost", {TOKEN: "s3cret"}, "is for InfluxDB"),
        ("http://localhost/write?db=a", {TOKEN: "s3cret\nmore"}, "cannot be sent"),
        ("mqtt://plant.invalid", {USERNAME: "me", PASSWORD: "s3cret"}, "unencrypted"),
    ],
)
def test_a_mistake_is_named_without_the_secret(url, environment, message):
    with pytest.raises(UserError, match=message) as caught:
        parse_target(url, environment)
    assert "s3cret" not in str(caught.value)


def test_cleartext_can_be_allowed():
    target = parse_target("mqtt://plant.invalid", {USERNAME: "me", PASSWORD: "s3cret"}, allow_cleartext=True)
    assert target.password == "s3cret" and "s3cret" not in repr(target)


def test_spellings_of_one_target_share_a_cursor():
    assert parse_target("MQTT://LocalHost/a/", {}).url == parse_target("mqtt://localhost:1883/a", {}).url
    assert parse_target("http://[::1]/write?rp=b&precision=ns&db=a", {}).url == "http://[::1]:80/write?db=a&rp=b"


def test_a_bad_ca_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"absent\.pem"):
        parse_target("mqtts://localhost", {}, tmp_path / "absent.pem")
    with pytest.raises(UserError, match="does not use"):
        parse_target("mqtt://localhost", {}, tmp_path / "absent.pem")
