"""`init --from-port`: from what a sensor sends to a gateway file."""

from swinggate_common.errors import UserError
from swinggate_common.terminal import printable, warn
from swinggate_common.toml_text import toml_key, toml_value
from swinggate_host.deploy.sniffing import Sniffed, Wiring
from swinggate_host.deploy.starter import StarterInput, starter_file, usual_uart_pins
from swinggate_host.gateway_file import read_gateway
from swinggate_host.model.boards import Board, Pins
from swinggate_host.plan.planner import make_plan
from swinggate_host.release.budget import refuse_too_large
from swinggate_sim.recognising import Format, Keys, recognise

SHOWN_LINES = 8


def wiring_for(board: Board, rx: int | None, tx: int | None) -> Wiring:
    """MicroPython cannot open a UART without driving a TX pin."""
    usual_tx, usual_rx = usual_uart_pins(board)
    rx = usual_rx if rx is None else rx
    pins = Pins(board)
    try:
        uart = pins.claim_uart("", None, tx, rx)
    except UserError as error:
        raise UserError("--" + str(error).removeprefix(".")) from None
    if tx is None:
        tx = board.uart_tx[str(uart)][0] if board.uart_tx else usual_rx if rx == usual_tx else usual_tx
    return Wiring(uart, tx, rx)


def gateway_file_for(heard: Sniffed, name: str, board: Board, wiring: Wiring) -> str:
    """Shows what was heard and what it was taken for. The result has passed all that `check` does."""
    lines = heard.lines()
    bits = "" if heard.parity == "none" else f", 7 data bits and {heard.parity} parity"
    print(f"Pin {wiring.rx} of the {board.title} receives this, at {heard.baud} baud{bits}:")
    for line in ([line for line in lines if not line.is_first] or lines)[:SHOWN_LINES]:
        print(f"  {printable(line.text[:120])}")
    found = recognise(lines)
    print(printable(f"That is {found.title}. Points: {', '.join(found.points)}"))
    if found.left_out:
        warn(f"these got no point: {', '.join(found.left_out)}.")
    text = starter_file(name, board, found.type, _sensor(found, heard, wiring))
    refuse_too_large(make_plan(read_gateway(text)))
    return text


def _sensor(found: Format, heard: Sniffed, wiring: Wiring) -> StarterInput:
    keys: Keys = {"rx": wiring.rx, "tx": wiring.tx, "baud": heard.baud}
    if heard.parity != "none":
        keys |= {"data_bits": 7, "parity": heard.parity}
    if period := found.period_ms:
        keys["period"] = f"{period}ms"
    longest = max(len(line.text.encode()) for line in heard.lines())
    if longest > 170:
        keys["longest"] = min(2048, 2 * longest)
    lines = [
        *_assignments(keys | found.keys),
        "",
        "[input.points]",
        "# Rename the points, give each a `unit`, and raise its deviation below to keep fewer samples.",
        *(f"{toml_key(name)} = {{ {', '.join(_assignments(point))} }}" for name, point in found.points.items()),
    ]
    return StarterInput("\n".join(lines), ", ".join(_assignments(dict(found.deviations))))


def _assignments(keys: Keys) -> list[str]:
    return [f"{toml_key(key)} = {toml_value(value)}" for key, value in keys.items()]
