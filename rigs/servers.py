"""Real Mosquitto and InfluxDB servers, and a stand-in for Fledge, each on loopback."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import closing
from datetime import datetime
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlencode
from uuid import uuid4

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

HOST = "127.0.0.1"


def program(name):
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


class Server:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.port, self.config = folder, free_port(), folder / "server.conf"

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        wait_until(self._listens)

    def stop(self):
        self.process.terminate()
        self.process.wait(30)

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


class Mosquitto(Server):
    def __init__(self, folder, settings="allow_anonymous true"):
        super().__init__(folder)
        self.url = f"mqtt://{HOST}:{self.port}"
        self.command = [program("mosquitto"), "-c", self.config]
        self.config.write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {folder}/\nmax_queued_messages 0\n"
            f"set_tcp_nodelay true\nlistener {self.port} {HOST}\n{settings}\n"
        )

    def subscribe(self):
        """Starts a session that outlives its connection, so the broker keeps messages for `received`."""
        self.received()

    def received(self):
        """(topic, payload) of each point since the last call."""
        points = [
            each for each in self._messages("subscriber") if not each.topic.endswith(("/latest", "/availability"))
        ]
        return [(message.topic, json.loads(message.payload)) for message in points]

    def retained(self):
        """What a subscriber that comes now is told, by topic."""
        texts = {each.topic: each.payload.decode() for each in self._messages("") if each.retain}
        return {topic: json.loads(text) if text.startswith("{") else text for topic, text in texts.items()}

    def _messages(self, session):
        found = []
        client = Client(CallbackAPIVersion.VERSION2, session, clean_session=not session)
        client.on_message = lambda _client, _data, message: found.append(message)
        client.connect(HOST, self.port)
        client.subscribe("#", qos=1)
        client.publish(end := f"end/{uuid4()}", "", qos=1)
        while not found or found[-1].topic != end:
            assert client.loop(1) == 0
        client.disconnect()
        assert all(message.qos == 1 for message in found)
        return [message for message in found if not message.topic.startswith("end/")]


class InfluxDB(Server):
    def __init__(self, folder, http=""):
        super().__init__(folder)
        self.command = [program("influxd"), "run", "-config", self.config]
        self.config.write_text(
            f'reporting-disabled = true\nreporting-enabled = false\nbind-address = "{HOST}:{free_port()}"\n'
            f'[meta]\ndir = "{folder}/meta"\n[data]\ndir = "{folder}/data"\nwal-dir = "{folder}/wal"\n'
            f'[monitor]\nstore-enabled = false\n[http]\nbind-address = "{HOST}:{self.port}"\n{http}\n'
        )

    def url(self, database):
        return f"http://{HOST}:{self.port}/write?db={database}"

    def request(self, path, body="", **query):
        with closing(HTTPConnection(HOST, self.port, timeout=30)) as connection:
            connection.request("POST", f"{path}?{urlencode(query)}", body)
            response = connection.getresponse()
            content = response.read()
        assert response.status < 300, content
        return content

    def query(self, text, **more):
        result = json.loads(self.request("/query", q=text, epoch="ns", **more))["results"][0]
        assert "error" not in result, result
        return [
            dict(zip(each["columns"], row, strict=True)) for each in result.get("series", []) for row in each["values"]
        ]

    def rows(self, database, **more):
        return self.query("SELECT * FROM swinggate_points", db=database, **more)

    def windows(self, database):
        return self.query("SELECT * FROM swinggate", db=database)


class WebServer(HTTPServer):
    """`answer(path, headers, body)` gives the status, the text and any headers."""

    def __init__(self, answer=None, tls=None):
        super().__init__((HOST, 0), _Handler)
        self.requests = []
        self.answer = answer or self.answer
        self.url = f"http{'s' if tls else ''}://{HOST}:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(request)
        status, text, *headers = self.server.answer(*request)
        self.send_response(status)
        for header in [*headers, ("Content-Length", len(text.encode()))]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Fledge(WebServer):
    """The rules of Fledge's HTTP south plug-in. Like it, this keeps the readings that precede a bad one."""

    def __init__(self, refuses=lambda _: False, tls=None):
        super().__init__(tls=tls)
        self.readings, self.refuses = [], refuses
        self.url += "/sensor-reading"

    def answer(self, path, _, body):
        if path != "/sensor-reading":
            return 404, "404: Not Found"
        try:
            items = json.loads(body, parse_constant=int)  # NaN is not JSON
            if not isinstance(items, list):
                raise ValueError("not a list")
            for item in items:
                if item["timestamp"].endswith("Z"):
                    datetime.strptime(item["timestamp"], "%Y-%m-%dT%H:%M:%S.%fZ")
                if self.refuses(item) or not item["readings"]:
                    raise ValueError("refused")
                if any(type(value) not in (int, float, str) for value in item["readings"].values()):
                    raise ValueError("Fledge has no boolean or null")
                self.readings.append(item | {"asset": "http-" + item["asset"]})
        except (KeyError, ValueError, TypeError) as error:
            return 400, f"400: {error}"
        return 200, '{"result": "success"}'
