"""One connection to an MQTT broker, at QoS 1."""

import ssl
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from paho.mqtt.client import Client, MQTTv5, MQTTv311, error_string
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from swinggate_common.terminal import warn
from swinggate_host.forward import tls
from swinggate_host.forward.sink import TIMEOUT, Misconfigured, Outage
from swinggate_host.forward.target import PASSWORD, USERNAME, ForwardTarget

MOST_IN_FLIGHT = 200
LONGEST_TOPIC = 65535
PACKET_OVERHEAD = 10
OLD_PROTOCOL, BAD_CLIENT_ID, BAD_LOGIN, NOT_AUTHORIZED, BANNED, NO_RETAIN = 0x84, 0x85, 0x86, 0x87, 0x8A, 0x9A
BAD_TOPIC, TOO_LARGE, BAD_PAYLOAD = 0x90, 0x95, 0x99
ABOUT_THE_MESSAGE = (BAD_TOPIC, BAD_PAYLOAD)

Message = tuple[str, str]  # topic and payload


class _Client(Client):
    alert: ssl.SSLError | None = None

    def _handle_pubackcomp(self, cmd: Literal["PUBACK", "PUBCOMP"]) -> MQTTErrorCode:
        """Mosquitto's `message_size_limit` answers with a code that the standard bars here, and paho would hang up."""
        packet = self._in_packet["packet"]
        if packet[2:3] == bytes([TOO_LARGE]):
            self._in_packet["packet"] = packet[:2] + bytes([BAD_PAYLOAD]) + packet[3:]
        return super()._handle_pubackcomp(cmd)

    def _sock_recv(self, bufsize: int) -> bytes:
        """TLS 1.3 refuses a client after the handshake, and paho would only log why."""
        try:
            return super()._sock_recv(bufsize)
        except ssl.SSLError as error:
            self.alert = self.alert or error
            raise

    def _sock_send(self, buf: bytes | bytearray) -> int:
        try:
            return super()._sock_send(buf)
        except (ConnectionError, ssl.SSLError):
            with suppress(OSError):
                self._sock_recv(1)  # it may have said why before it hung up
            raise


class Connection:
    """It speaks MQTT 5 where it can, because a 3.1.1 broker acknowledges even what its access rules discard.

    However it ends, the broker then publishes its `will`.
    """

    def __init__(self, target: ForwardTarget, client_id: str, will: Message) -> None:
        self._target, self._client_id, self._will = target, client_id, will
        self._protocol = MQTTv5
        self._can_retain = True
        self._client: _Client | None = None
        self._answers: dict[int, ReasonCode] = {}  # by message number
        self._retained: dict[str, str] = {}  # the payloads that the broker has, by topic
        self._window = self._largest = 0
        self._one_at_a_time = False

    def publish(self, messages: Sequence[Message], retain: bool = False) -> list[int]:
        """Returns the positions of those that the broker will never take. It has confirmed the others."""
        if not self._client:
            self._open()
        sizes = [(len(topic.encode()), len(payload.encode())) for topic, payload in messages]
        refused = [at for at, size in enumerate(sizes) if size[0] > LONGEST_TOPIC or sum(size) > self._largest]
        waiting = dict(enumerate(messages))
        for position in refused:
            del waiting[position]
        while waiting:
            answers = self._publish(waiting, retain and self._can_retain)
            waiting = {position: message for position, message in waiting.items() if position not in answers}
            for position, reason in answers.items():
                if reason.value in ABOUT_THE_MESSAGE:
                    refused.append(position)
                elif reason.value == NOT_AUTHORIZED:
                    raise Misconfigured(
                        f"its access rules deny publishing. Let this user write {messages[position][0]}"
                    )
                elif reason.is_failure:
                    raise Outage(f"it did not take a message: {reason}")
            if not answers.keys().isdisjoint(refused):  # a broker may hang up after a refusal
                self._hang_up()
                self._open()
        self._one_at_a_time = False
        return sorted(refused)

    def retain(self, messages: Sequence[Message]) -> list[str]:
        """Publishes those that have changed, and keeps the connection alive. Returns the topics that were refused."""
        if self._client and (problem := self._client.loop(0)):
            raise Outage(error_string(problem))
        changed = [(topic, payload) for topic, payload in messages if self._retained.get(topic) != payload]
        refused = self.publish(changed, retain=True)
        self._retained.update(changed)
        return [changed[position][0] for position in refused]

    def close(self) -> None:
        self._hang_up()
        self._retained.clear()  # the broker may have restarted

    def _hang_up(self) -> None:
        if self._client and (connection := self._client.socket()):
            connection.close()
        self._client = None
        self._retained.pop(self._will[0], None)

    def _open(self) -> None:
        reason, limits = self._greet()
        if reason.value == OLD_PROTOCOL and self._protocol == MQTTv5:
            warn("this broker has only MQTT 3.1.1, which cannot report a message that its access rules discard.")
            self._protocol = MQTTv311
        elif reason.value == NO_RETAIN and self._can_retain:
            warn("this broker retains no messages, so a subscriber learns a value only when it next changes.")
            self._can_retain = False
        else:
            return self._accept(reason, limits)
        self._hang_up()
        return self._open()

    def _greet(self) -> tuple[ReasonCode, Properties | None]:
        target = self._target
        client = self._client = _Client(
            CallbackAPIVersion.VERSION2, self._client_id, protocol=self._protocol, reconnect_on_failure=False
        )
        client.connect_timeout = TIMEOUT
        client.max_inflight_messages = 0  # `_publish` keeps the window
        client.will_set(*self._will, qos=1, retain=self._can_retain)
        if target.tls:
            client.tls_set_context(target.tls)
        if target.username:
            client.username_pw_set(target.username, target.password or None)
        greetings: list[tuple[ReasonCode, Properties | None]] = []
        client.on_connect = lambda _client, _data, _flags, reason, limits: greetings.append((reason, limits))
        client.on_publish = lambda _client, _data, number, reason, _: self._answers.__setitem__(number, reason)
        try:
            client.connect(target.host, target.port)
        except (ssl.SSLEOFError, ConnectionResetError):
            raise Outage("it hung up before TLS had begun. Check the port, and whether it wants mqtt://") from None
        deadline = time.monotonic() + TIMEOUT
        while not greetings:
            if (client.loop(1) and not greetings) or time.monotonic() > deadline:
                if client.alert and tls.mistake(client.alert):
                    raise client.alert
                suspect = "a client certificate" if target.tls else "mqtts://"
                raise Outage(f"it did not answer as an MQTT broker. Check the port, and whether it wants {suspect}")
        return greetings[0]

    def _accept(self, reason: ReasonCode, limits: Properties | None) -> None:
        if reason.value in (BAD_LOGIN, NOT_AUTHORIZED, BANNED):
            suspects = f"{USERNAME} and {PASSWORD}, and any rule on client ids (--client-id)"
            raise Misconfigured(f"access is denied. Check {suspects}. It said: {reason}")
        if reason.value == BAD_CLIENT_ID:
            raise Misconfigured(f"it does not accept the client id {self._client_id}. Give another with --client-id")
        if getattr(limits, "MaximumQoS", 1) < 1 or reason == "QoS not supported":
            raise Misconfigured("it does not allow QoS 1, so it cannot confirm messages. Allow QoS 1 on the broker.")
        if reason.is_failure:
            raise Outage(f"it refused the connection: {reason}")
        self._window = min(
            getattr(limits, "ReceiveMaximum", 20 if self._protocol == MQTTv311 else 65535), MOST_IN_FLIGHT
        )
        self._largest = getattr(limits, "MaximumPacketSize", 1 << 28) - PACKET_OVERHEAD

    def _publish(self, waiting: dict[int, Message], retain: bool) -> dict[int, ReasonCode]:
        """The broker's answers by position: to all, unless it hung up on refusing one."""
        assert self._client
        self._answers.clear()
        window = 1 if self._one_at_a_time else self._window
        sent: dict[int, int] = {}  # positions, by message number
        try:
            for position, message in waiting.items():
                sent[self._client.publish(*message, qos=1, retain=retain).mid] = position
                if len(sent) - len(self._answers) >= window:
                    self._await(len(sent) - window // 2)
            self._await(len(sent))
        except Outage:
            if not any(reason.is_failure for reason in self._answers.values()):
                self._one_at_a_time = True  # in case a refusal went unheard among the messages in flight
                raise
        return {sent[number]: reason for number, reason in self._answers.items()}

    def _await(self, answers: int) -> None:
        assert self._client
        heard, deadline = len(self._answers), time.monotonic() + TIMEOUT
        while len(self._answers) < answers:
            if problem := self._client.loop(1):
                raise Outage(error_string(problem))
            if len(self._answers) > heard:
                heard, deadline = len(self._answers), time.monotonic() + TIMEOUT
            elif time.monotonic() > deadline:
                raise Outage("it stopped acknowledging messages")
