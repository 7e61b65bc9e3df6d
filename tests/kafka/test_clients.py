"""The properties that the clients are built with."""

import pytest

from worker.config.settings import Settings
from worker.kafka import clients


@pytest.mark.parametrize(
    ("settings", "frugal", "records"),
    [
        ({}, False, 12_000),
        ({"batch": {"max_records": 100}}, False, 12_000),
        ({"batch": {"max_records": 50_000}}, False, 60_000),
        ({"batch": {"max_records": 50_000}}, True, 10),
        ({"batch": {"max_records": 50_000}, "kafka": {"queued.min.messages": "500"}}, False, 500),
    ],
)
def test_a_member_reads_a_whole_batch_ahead_unless_told_otherwise(
    monkeypatch, settings, frugal, records
):
    monkeypatch.setattr(clients, "Consumer", dict)
    built = clients.Clients(Settings(rules="unused", topics={"input": "in"}, **settings))
    assert int(built.member(frugal=frugal)["queued.min.messages"]) == records


def test_the_client_takes_the_read_ahead_of_the_largest_batch():
    settings = Settings(rules="unused", topics={"input": "in"}, batch={"max_records": 1_000_000})
    clients.Clients(settings).check(transactional=True)
