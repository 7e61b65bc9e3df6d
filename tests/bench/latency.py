"""From `produce` to a `read_committed` consumer, at a steady 1,000 records a second."""

import contextlib
import statistics
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from tests.bench import contenders, jobs, throughput
from tests.bench.report import Report, Target, median, progress, table, with_range

_RATE = 1000
_WARM_UP, _STRETCH = 2 * _RATE, 3 * _RATE
_LIMIT_MS = 40


def measure(rig):
    """In rounds, since the broker goes on compiling its code for small transactions for minutes."""
    throughput.warm_broker(rig)
    both = contenders.WORKER, contenders.RELEASED
    pairs = [(job, contender) for job in (jobs.TAG, jobs.COUNT) for contender in both]
    runs = {(job.name, contender.title): [] for job, contender in pairs}
    for repeat in range(rig.repeats):
        for job, contender in reversed(pairs) if repeat % 2 else pairs:
            figures = _figures(_delays(rig, job, contender)[_WARM_UP:])
            runs[job.name, contender.title].append(figures)
            progress(
                f"round {repeat + 1}, {job.name} {contender.name}: p99 {figures['p99']:.0f} ms"
            )
    yield [{"job": job, "contender": title, "runs": taken} for (job, title), taken in runs.items()]


def _delays(rig, job, contender):
    records = rig.inputs(job.kind, _WARM_UP + _STRETCH)
    with (
        rig.empty_feed(records) as feed,
        rig.run(job, feed) as run,
        contender.start(run) as running,
    ):
        running.worker.wait_ready()
        delays = _exchange(run)
        run.verify()
    return delays


def _figures(delays):
    cuts = statistics.quantiles(delays, n=100, method="inclusive")
    return {"p50": cuts[49], "p99": cuts[98], "max": max(delays)}


def _exchange(run):
    """Each record's milliseconds from when it was due, so that a late sender hides nothing."""
    kafka, (topic, records, partitions) = run.rig.kafka, run.feed
    sender = {"partitioner": "murmur2_random", "enable.idempotence": True}
    producer = Producer(kafka.config(sender))
    producer.list_topics(topic, 30)
    reader = {
        "group.id": "reader",
        "enable.auto.commit": False,
        "isolation.level": "read_committed",
        "fetch.wait.max.ms": 50,
    }
    delays, sent, output = {}, 0, run.topic("success")
    with contextlib.closing(Consumer(kafka.config(reader))) as consumer:
        consumer.assign([TopicPartition(output, p, OFFSET_BEGINNING) for p in range(partitions)])
        started = time.perf_counter()
        while len(delays) < len(records):
            elapsed = time.perf_counter() - started
            if elapsed > len(records) / _RATE + 60:
                raise jobs.WrongOutput(f"only {len(delays)} of {len(records)} records came through")
            while sent < len(records) and sent / _RATE <= elapsed:
                record = records[sent]
                producer.produce(topic, record.value, record.key, headers=record.headers)
                sent += 1
            producer.poll(0)
            for message in consumer.consume(1000, 0.001):
                if not message.error():
                    number = run.job.kind.number_of(dict(message.headers()), message.value())
                    delays[number] = 1000 * (time.perf_counter() - started - number / _RATE)
    return [delays[number] for number in range(len(records))]


def report(results):
    rows, targets = [], []
    for row in results:
        job, contender, runs = row["job"], row["contender"], row["runs"]
        p99, longest = with_range(runs, "p99", ".0f"), max(run["max"] for run in runs)
        rows.append([job, contender, f"{median(runs, 'p50'):.0f}", p99, f"{longest:.0f}"])
        if contender == contenders.WORKER.title:
            text = f"{job}: p99 at most {_LIMIT_MS} ms at 1,000 records a second"
            targets.append(Target(text, p99, median(runs, "p99") <= _LIMIT_MS))
    heading = ["job", "contender", "p50, ms", "p99, ms", "longest, ms"]
    return Report({"latency": table(heading, rows)}, targets)
