"""Asks a Wi-Fi gateway, on its USB port, whether it has reached its collector."""

from contextlib import closing

from swinggate.wifi.port import CONNECTED, JOINING
from swinggate.wifi.radio import WRONG_PASSWORD
from swinggate_common.terminal import printable, warn
from swinggate_host.collector.wifi_states import wifi_advice, wifi_state
from swinggate_host.deploy.watching import watch
from swinggate_host.plan.planner import Plan

ASKING_INTERVAL = 0.5  # seconds
LONGEST_WAIT = 30  # it covers a join that fails, and the start of the next


def show_whether_reached(port: str, plan: Plan, timeout: float) -> None:
    """A board that has not is left to run: it may be on a bench, far from its network."""
    name = plan.header.name
    if plan.builder.pins.is_console_used:
        print(printable(f"{name}: an output has its USB port, so only `swinggate status` can show how its Wi-Fi does."))
        return
    state = _settled_state(port, min(timeout, LONGEST_WAIT))
    if state == CONNECTED.decode():
        print(printable(f"{name}: it has reached its collector by Wi-Fi."))
    else:
        warn(f"{name} has not reached its collector: {wifi_advice(state)} It goes on trying, and keeps its data.")


def _settled_state(port: str, timeout: float) -> str:
    """A wrong password is final. Any other problem may pass."""
    ask_at, state = 0.0, JOINING.decode()
    with closing(watch(port, ask=False)) as watching:
        for heard in watching:
            state = wifi_state(heard.tail.decode(errors="replace")) or state
            if state in (CONNECTED.decode(), WRONG_PASSWORD.decode()) or heard.seconds > timeout:
                break
            if heard.seconds >= ask_at:
                ask_at, heard.to_send = heard.seconds + ASKING_INTERVAL, b"\r"
    return state
