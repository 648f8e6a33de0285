"""What `tune` says."""

from typing import Any

from swinggate_common.terminal import print_table, printable
from swinggate_common.units import describe_duration
from swinggate_host.plan.outage import describe_cover

HEADINGS = ["deviation", "points kept", "share", "bytes a day", "worst error", "outage covered", ""]


def print_findings(findings: dict[str, Any]) -> None:
    for name, signal in findings["signals"].items():
        unit = f" {signal['unit']}".rstrip()
        facts = f"{signal['samples']:,} samples, noise {signal['noise']:g}{unit}, span {signal['span']:.4g}{unit}"
        print(printable(f"{name}: {facts}"))
        rows = [
            [
                f"{option['deviation']:g}",
                f"{option['kept']:,}",
                f"{option['kept'] / signal['samples']:.1%}",
                f"{option['bytes_per_day']:,}",
                f"{option['max_error']:.4g}",
                _outage(option),
                _remark(signal, option["deviation"]),
            ]
            for option in signal["options"]
        ]
        print_table(HEADINGS, rows, "rrrrrrl")
        print()
    print(f"Rule: {findings['rule']}.")
    several = len(findings["signals"]) > 1
    if several and any("present_deviation" in signal for signal in findings["signals"].values()):
        print("Each table's bytes and outage are for the whole gateway, with the other deviations as recommended.")
    elif several:
        print("Each table is for its signal alone.")
    cover = f"A queue of {findings['queue']:,} bytes covers an outage of {_outage(findings)}."
    if "spool_bytes" in findings:
        cover = f"On {findings['board']}, a {describe_cover(findings)}"
    print(
        f"{'Together' if several else 'As recommended'}, with the {findings['door']} door:"
        f" {findings['bytes_per_day']:,} bytes a day. {cover}"
    )
    silence = findings["seconds_silent"]
    left_out = f", leaving out {describe_duration(silence)} of silence" if silence else ""
    print(f"Seen: {describe_duration(findings['seconds_seen'])}{left_out}. A busier stretch would cost more.")


def _remark(signal: dict[str, Any], deviation: float) -> str:
    marks = {"recommended": signal["deviation"], "in the file": signal.get("present_deviation")}
    found = [mark for mark, marked in marks.items() if marked == deviation]
    return f"<- {', and '.join(found)}" if found else ""


def _outage(cost: dict[str, Any]) -> str:
    return describe_duration(3600 * cost["outage_hours"])
