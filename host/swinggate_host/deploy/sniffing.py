"""Finds the speed at which a sensor talks, by trying the usual ones on the board's UART."""

import re
from base64 import b64decode
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from swinggate_common.errors import UserError
from swinggate_host.deploy.repl import Repl
from swinggate_sim.recognising import TextLine

# The first is fast, so that a sensor at any slower speed gives some bytes.
BAUD_RATES = (115200, 9600, 19200, 38400, 57600, 4800, 2400, 1200, 230400, 460800, 921600)
TRIAL_BYTES = 300
TRIAL_MS = 1200  # from the first byte
SAMPLE_BYTES = 3000
SAMPLE_MS = 4500
CLEAN = 0.95  # the share of text that settles it; a wrong speed gives about 0.4
PLAUSIBLE = 0.75  # a GPS receiver may put binary packets between its sentences
CHECKED_SENTENCE = re.compile(r"\$[A-Z][^$]+\*[0-9A-F]{2}$")

Parity = Literal["none", "even", "odd"]


class Wiring(NamedTuple):
    uart: int
    tx: int
    rx: int


@dataclass(frozen=True)
class Sniffed:
    baud: int
    recordings: list[list[tuple[int, bytes]]]  # pieces, each with its time in ms

    @property
    def content(self) -> bytes:
        return b"".join(piece for pieces in self.recordings for _, piece in pieces)

    @cached_property
    def parity(self) -> Parity:
        """Seven bits and a parity bit arrive as eight, with the count of ones always even, or always odd."""
        content = self.content
        odd = sum(byte.bit_count() & 1 for byte in content) / max(1, len(content))
        if len(set(content)) < 6 or 0.02 < odd < 0.98 or content.isascii():
            return "none"
        return "odd" if odd > 0.5 else "even"

    @property
    def text_share(self) -> float:
        text = self._without_parity(self.content)
        if not re.search(rb"[\r\n]", text) or not re.search(rb"\d", text):
            return 0
        return sum(map(len, re.findall(rb"(?:[ -~\t\r\n]|\xc2[\xb0\xb5])+", text))) / len(text)

    def lines(self) -> list[TextLine]:
        """Those that ended, and are text."""
        lines = []
        for pieces in self.recordings:
            pending, is_first = b"", True
            for at_ms, piece in pieces:
                *ended, pending = re.split(rb"[\r\n]", pending + self._without_parity(piece))
                for each in ended:
                    text = each.decode(errors="replace").strip(" ")
                    if sentence := CHECKED_SENTENCE.search(text):  # it may follow a binary packet
                        text = sentence[0]
                    if text and "\ufffd" not in text and text.replace("\t", "").isprintable():
                        lines.append(TextLine(at_ms, text, is_first))
                    is_first = False
        return lines

    def _without_parity(self, content: bytes) -> bytes:
        return content if self.parity == "none" else bytes(byte & 127 for byte in content)


def sniff(repl: Repl, wiring: Wiring, baud: int | None, patience: float) -> Sniffed:
    """`patience` is the longest that the sensor may keep silent, in seconds."""

    def record(baud: int, most: int, burst_ms: int, seconds: float) -> list[tuple[int, bytes]]:
        port = (wiring.uart, baud, wiring.tx, wiring.rx)
        pieces = repl.call("sniff", port, most, int(1000 * seconds), burst_ms, seconds=seconds)
        return [(at_ms, b64decode(piece)) for at_ms, piece in pieces]

    trials: list[Sniffed] = []
    for rate in [baud] if baud else BAUD_RATES:
        trials.append(Sniffed(rate, [record(rate, TRIAL_BYTES, TRIAL_MS, patience)]))
        if not trials[0].content:
            raise UserError(
                f"nothing arrived on pin {wiring.rx} in {patience:g} s. Wire the sensor's TX to it and join the"
                " grounds, or give `--rx PIN` or a longer `--listen`. A Modbus device speaks only when asked:"
                " use `--sensor modbus` without `--from-port`."
            )
        if trials[-1].text_share >= CLEAN:
            break
    best = max(trials, key=lambda trial: trial.text_share)
    if best.text_share < PLAUSIBLE:
        shown = next((trial for trial in trials if trial.baud == 9600), trials[0])
        raise UserError(
            f"what arrives on pin {wiring.rx} is not lines of text at {baud or 'any usual'} baud."
            f" At {shown.baud} it is: {shown.content[:48].hex(' ').upper()}\n"
            "For packets, use `--sensor binary` without `--from-port`. Otherwise check `--baud`, and that the signal"
            " is at logic level: RS-232 needs a converter, and one that idles low needs `invert = true`."
        )
    heard = Sniffed(best.baud, [*best.recordings, record(best.baud, SAMPLE_BYTES, SAMPLE_MS, patience + 5)])
    if len(heard.lines()) < 6:  # a slow sensor
        heard.recordings.append(record(best.baud, SAMPLE_BYTES, int(2000 * patience), 2 * patience))
    return heard
