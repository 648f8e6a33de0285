"""Client certificates, and the cause that each TLS mistake is given."""

import ssl
import subprocess

import pytest

from rigs.servers import Fledge
from swinggate_common.errors import Failure, UserError
from swinggate_host.forward.target import parse_target
from tests.forward.test_sinks import ONE, send


@pytest.fixture(scope="module")
def stranger(certificate, tmp_path_factory):
    """Another certificate, its key, and that key under a passphrase."""
    folder = tmp_path_factory.mktemp("stranger")
    for command in (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -days 2 -subj /CN=other",
        "pkey -in key -out locked -aes128 -passout pass:word",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True)
    return folder / "cert", folder / "key", folder / "locked"


def test_a_broker_that_wants_a_client_certificate(mosquitto, certificate, stranger):
    cert, key = certificate
    settings = f"allow_anonymous true\ncafile {cert}\ncertfile {cert}\nkeyfile {key}\nrequire_certificate true"
    with mosquitto(settings) as broker:
        url = broker.url.replace("mqtt", "mqtts")
        assert send(url, ONE, ca_file=cert, cert_file=cert, key_file=key) == []
        with pytest.raises(UserError, match="wants a client certificate"):
            send(url, ONE, ca_file=cert)
        with pytest.raises(UserError, match="no authority that it trusts"):
            send(url, ONE, ca_file=cert, cert_file=stranger[0], key_file=stranger[1])
        with pytest.raises(UserError, match="Give --ca"):
            send(url, ONE)
        with pytest.raises(UserError, match="a host name that it is made out to"):
            send(url.replace("127.0.0.1", "localhost"), ONE, ca_file=cert)
        with pytest.raises(Failure, match="wants mqtts://"):
            send(broker.url, ONE)


def test_tls_to_a_port_that_has_none(mosquitto, influxdb):
    with mosquitto() as broker, pytest.raises((UserError, Failure), match="mqtt://"):
        send(broker.url.replace("mqtt", "mqtts"), ONE)
    with pytest.raises(UserError, match="does not speak TLS"):
        send(influxdb.url("a").replace("http", "https"), ONE)


def test_https_takes_a_client_certificate(certificate):
    cert, key = certificate
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    tls.load_cert_chain(cert, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with Fledge(tls=tls) as server:
        with pytest.raises(UserError, match="wants a client certificate"):
            send(server.url, ONE, ca_file=cert)
        send(server.url, ONE, ca_file=cert, cert_file=cert, key_file=key)
    assert len(server.readings) == 1


def test_a_wrong_file_is_named_before_anything_connects(certificate, stranger, tmp_path):
    for cert, key, message in [
        (certificate[0], stranger[1], "does not hold the key"),
        (stranger[0], stranger[2], "has a passphrase"),
        (stranger[0], None, "Give --cert a certificate and --key"),
        (stranger[0], tmp_path / "absent", "absent: No such file"),
        (None, stranger[1], "Add --cert"),
    ]:
        with pytest.raises(UserError, match=message):
            parse_target("mqtts://localhost", {}, cert_file=cert, key_file=key)
