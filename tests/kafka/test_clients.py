"""The properties that the clients are built with."""

import pytest

from worker.config.settings import Settings
from worker.kafka import clients


class Properties(dict):
    """Stands in for a client, and shows what that would be given."""

    __hash__ = object.__hash__


@pytest.mark.parametrize(
    ("settings", "low_memory", "records"),
    [
        ({}, False, 12_000),
        ({"batch": {"max_records": 100}}, False, 12_000),
        ({"batch": {"max_records": 15_000}}, False, 18_000),
        ({"batch": {"max_records": 1_000_000}}, False, 20_000),
        ({"batch": {"max_records": 50_000}}, True, 10),
        (
            {"batch": {"max_records": 50_000}, "kafka": {"queued.min.messages": "60000"}},
            False,
            60_000,
        ),
    ],
)
def test_a_member_reads_a_batch_ahead_within_bounds_unless_told_otherwise(
    monkeypatch, settings, low_memory, records
):
    monkeypatch.setattr(clients, "_Consumer", Properties)
    settings = settings | {"kafka": {"group.id": "flow", **settings.get("kafka", {})}}
    settings = Settings(rules="unused", topics={"input": "in"}, **settings)
    built = clients.Clients(settings, low_memory=low_memory)
    assert int(built.member()["queued.min.messages"]) == records


def test_every_client_keeps_its_idle_connections_alive(monkeypatch):
    for client in ("_Consumer", "Producer", "AdminClient"):
        monkeypatch.setattr(clients, client, Properties)
    made = clients.Clients(Settings(rules="r", topics={"input": "in"}, kafka={"group.id": "g"}))
    built = made.admin(), made.consumer(), made.producer({}, transactional=True, on_failure=None)
    assert [each["socket.keepalive.enable"] for each in built] == [True] * 3
