"""The gateway beside Squid, HAProxy, nginx and dnsmasq. As root, on two cores or more:

scripts/setup bench-gateway && .venv/bin/python -m benchmarks.gateway
"""

import argparse
import resource
import statistics
import subprocess
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from benchmarks.gateway.contenders import CONTENDERS
from benchmarks.gateway.measures import MEASURES
from benchmarks.gateway.track import Track


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=MEASURES, action="append")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument(
        "--bare-peers",
        action="store_true",
        help="address peers directly, sparing them interception",
    )
    options = parser.parse_args()
    _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        source = Path(__file__).with_name("hello_load.c")
        subprocess.run(["cc", "-O2", "-o", folder / "hello_load", source], check=True)
        tracks = [
            Track(each, Path(tempfile.mkdtemp(dir=folder)), stack, options.bare_peers)
            for each in CONTENDERS
        ]
        for name in options.only or MEASURES:
            port, measure = MEASURES[name]
            # Contenders take turns within a round, so that a slow spell falls on all alike.
            for _ in range(1 if name == "idle" else options.rounds):
                for track in tracks:
                    if port in track.contender.ports:
                        for figure, value in measure(track, options.seconds).items():
                            samples[figure][track.contender.name].append(value)
    _print_medians(samples)


def _print_medians(samples: dict[str, dict[str, list[float]]]) -> None:
    names = [contender.name for contender in CONTENDERS]
    print(f"| Median | {' | '.join(names)} |\n|{'---|' * (len(names) + 1)}")
    for figure, values in samples.items():
        cells = [
            _rounded(statistics.median(values[name])) if values[name] else "" for name in names
        ]
        print(f"| {figure} | {' | '.join(cells)} |")


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


main()
