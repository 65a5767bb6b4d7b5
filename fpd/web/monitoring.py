"""`/healthz` and `/metrics`, which name readers and outputs but never a person."""

from collections.abc import Iterator

from litestar import Response, get
from litestar.exceptions import NotAuthorizedException, PermissionDeniedException
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from fpd.protocol import ReplicationStatus, Role, ServiceStatus
from fpd.results import FpdError, Outcome
from fpd.web.authentication import OPEN
from fpd.web.permissions import Permission
from fpd.web.visit import Visit
from fpd.web.wording import is_down

EXPOSITION_FORMAT = "text/plain; version=0.0.4"


@get("/healthz", needs=OPEN)
async def health(request: Visit) -> Response[dict[str, int | str]]:
    try:
        status = await request.site.status()
    except FpdError:
        return Response({"status": "service_down"}, status_code=503)
    if status.replication and status.replication.out_of_date:
        return Response({"status": "out_of_date"}, status_code=503)
    readers = status.readers
    down = sum(map(is_down, readers))
    body = {"status": "reader_down" if down else "ok", "readers": len(readers), "readers_down": down}
    return Response(body, status_code=503 if down else 200)


@get("/metrics", needs=OPEN, takes_tokens=True)
async def metrics(request: Visit) -> Response[bytes]:
    """Open only while the console listens on loopback."""
    if not request.console.settings.is_loopback:
        if not request.user:
            raise NotAuthorizedException("Send a token with the right “metrics”.")
        if not request.user.may(Permission.METRICS):
            raise PermissionDeniedException("This token lacks the right “metrics”.")
    try:
        status = await request.site.status()
    except FpdError:
        status = None
    registry = CollectorRegistry()
    registry.register(StatusCollector(status))
    return Response(generate_latest(registry), media_type=EXPOSITION_FORMAT)


class StatusCollector(Collector):
    def __init__(self, status: ServiceStatus | None) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("fpd_up", "Whether the matcher answers.", self._status is not None)
        if self._status:
            yield from _of_service(self._status)
            yield from _of_readers(self._status)
        if self._status and self._status.replication:
            yield from _of_site(self._status.replication)


def _of_service(status: ServiceStatus) -> Iterator[Metric]:
    is_clock_set = not (status.clock and status.clock.problem)
    yield GaugeMetricFamily("fpd_uptime_seconds", "Since the matcher started.", status.uptime_s)
    yield GaugeMetricFamily("fpd_people", "People in the gallery.", status.gallery.people)
    yield GaugeMetricFamily("fpd_fingers", "Enrolled fingers.", status.gallery.fingers)
    yield GaugeMetricFamily("fpd_event_log_up", "Whether events are being stored.", not status.log_failure)
    yield GaugeMetricFamily("fpd_clock_set", "Whether the time of day can be trusted.", is_clock_set)
    yield CounterMetricFamily("fpd_alarms", "Alarms at all readers.", status.counters.get("alarms", 0))
    outputs = GaugeMetricFamily("fpd_output_up", "Whether an output works.", labels=["output"])
    for name in sorted({output.output for output in status.outputs}):
        outputs.add_metric([name], all(each.works for each in status.outputs if each.output == name))
    yield outputs


def _of_readers(status: ServiceStatus) -> Iterator[Metric]:
    up = GaugeMetricFamily("fpd_reader_up", "Whether a known reader works.", labels=["reader"])
    paused = GaugeMetricFamily("fpd_reader_paused", "Whether it is paused for guessing.", labels=["reader"])
    touches = CounterMetricFamily("fpd_touches", "Touches, by outcome.", labels=["reader", "outcome"])
    answer = GaugeMetricFamily("fpd_answer_seconds", "From touch to answer.", labels=["reader", "percentile"])
    for reader in status.readers:
        up.add_metric([reader.reader], not is_down(reader))
        paused.add_metric([reader.reader], reader.paused_s > 0)
        for outcome, count in ({each.value: 0 for each in Outcome} | reader.outcomes).items():
            touches.add_metric([reader.reader, outcome], count)
        if reader.answer:
            answer.add_metric([reader.reader, "50"], reader.answer.median_ms / 1000)
            answer.add_metric([reader.reader, "99"], reader.answer.p99_ms / 1000)
    yield from (up, paused, touches, answer)


def _of_site(site: ReplicationStatus) -> Iterator[Metric]:
    yield GaugeMetricFamily("fpd_primary", "Whether this board is the primary.", site.role is Role.PRIMARY)
    yield GaugeMetricFamily("fpd_site_up", "Whether it is in touch with its site.", not site.problem)
    yield GaugeMetricFamily("fpd_out_of_date", "Whether it lets nobody in for that reason.", site.out_of_date)
    yield GaugeMetricFamily("fpd_changes_waiting", "To send, or on a replica to apply.", site.behind)
    if site.last_contact_s is not None:
        yield GaugeMetricFamily("fpd_last_contact_seconds", "With the primary.", site.last_contact_s)
    for name, field, meaning in (
        ("last_contact_seconds", "last_contact_s", "Since the replica last reported."),
        ("lag_seconds", "lag_s", "Since it last had every change."),
        ("changes_waiting", "behind", "Changes that it lacks."),
        ("events_waiting", "events_waiting", "Its events that the primary lacks."),
    ):
        family = GaugeMetricFamily(f"fpd_replica_{name}", meaning, labels=["replica"])
        for replica in site.replicas:
            family.add_metric([replica.board], getattr(replica, field))
        yield family
