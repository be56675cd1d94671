"""What /metrics serves. Labels never hold a name that users choose, so their number is bounded."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from prometheus_client import REGISTRY, Counter, Metric, disable_created_metrics, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

if TYPE_CHECKING:
    from fleet.controller import Controller

disable_created_metrics()  # type: ignore[no-untyped-call]


def counter(name: str, meaning: str, label: str, values: Iterable[str]) -> Counter:
    """Each series starts at zero, or `increase()` would miss its first event."""
    made = Counter(name, meaning, [label])
    for value in values:
        made.labels(value)
    return made


def gauge(name: str, meaning: str, labels: Sequence[str], rows: Iterable[Sequence[Any]]) -> Metric:
    """Each row holds the labels' values, then the figure."""
    family = GaugeMetricFamily(name, meaning, labels=labels)
    for *values, figure in rows:
        family.add_metric([str(value) for value in values], float(figure))
    return family


class _Everything(Collector):
    def __init__(self, controller: "Controller") -> None:
        self._controller = controller

    def collect(self) -> Iterator[Metric]:
        yield from REGISTRY.collect()
        with self._controller.read() as db:
            for subject in self._controller.subjects:
                for measure in subject.metrics:
                    yield from measure(db)


def render_metrics(controller: "Controller") -> bytes:
    return generate_latest(_Everything(controller))
