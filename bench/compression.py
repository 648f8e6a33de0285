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
            cases.append(
                {
                    "signal": f"{peer['signal']} {peer['level']}",
                    "points": int(peer["streampipes_points_in_bound"]) / strict.records,
                    "bytes": int(peer["mixpiece_bytes"]) / fitted.data_bytes,
                    "ours_points": strict.records,
                    "peer_points": int(peer["streampipes_points_in_bound"]),
                    "ours_bytes": fitted.data_bytes,
                    "peer_bytes": int(peer["mixpiece_bytes"]),
                    "strict_bytes": int(peer["mixpiece_bytes"]) / strict.data_bytes,
                    "fitted_bits_a_point": 8 * fitted.data_bytes / fitted.records,
                }
            )
    means = {key: geometric_mean(case[key] for case in cases) for key in cases[0] if key != "signal"}
    return means | {"cases": cases}
