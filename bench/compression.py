"""Points and bytes, against the peers' recorded results on the same signals."""

from pathlib import Path
from tempfile import TemporaryDirectory

from rigs.signals import evenly_spaced, geometric_mean, peer_results, replay_signal
from swinggate_host.wire.capture import Capture


def measure(recordings: Path) -> dict:
    cases = []
    with TemporaryDirectory() as folder:
        for peer in peer_results(recordings):
            path = evenly_spaced(recordings, peer["signal"], Path(folder))
            strict, fitted = (
                Capture(replay_signal(path, peer["deviation"], door, compiled=True).contents[0])
                for door in ("strict", "fitted")
            )
            peer_points, peer_bytes = int(peer["streampipes_points_in_bound"]), int(peer["delta_zstd_bytes"])
            cases.append(
                {
                    "signal": f"{peer['signal']} {peer['level']}",
                    "points": peer_points / strict.records,
                    "bytes": peer_bytes / fitted.data_bytes,
                    "ours_points": strict.records,
                    "peer_points": peer_points,
                    "ours_bytes": fitted.data_bytes,
                    "peer_bytes": peer_bytes,
                    "strict_bytes": peer_bytes / strict.data_bytes,
                    "fitted_bits_a_point": 8 * fitted.data_bytes / fitted.records,
                }
            )
    means = {key: geometric_mean(case[key] for case in cases) for key in cases[0] if key != "signal"}
    return means | {
        "cases_peer_beats_fitted": sum(case["bytes"] < 1 for case in cases),
        "cases_peer_beats_strict": sum(case["strict_bytes"] < 1 for case in cases),
        "cases": cases,
    }
