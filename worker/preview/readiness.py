"""Whether a worker could start with these settings, found out by asking the servers."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from worker.admin.text import guarded_errors
from worker.config.loader import SettingsFile
from worker.config.settings import Settings
from worker.errors import ConfigError, KeyPath, Problem, RecordError, WorldError
from worker.kafka.builtin import NO_TRANSACTIONS
from worker.kafka.clients import Clients
from worker.kafka.creation import Uses, blueprints
from worker.kafka.sink import Sink
from worker.pipeline.reading import subject_of
from worker.pipeline.schemas import frame
from worker.preview.site import Site
from worker.preview.tables import table_problems
from worker.process.logs import Redactor
from worker.rules.continuity import outlines_of
from worker.service import ruleset
from worker.service.stranding import Stranded, StrandingGuard
from worker.state.link import Unavailable
from worker.state.rights import refusals
from worker.state.store import Store


def connection_problems(path: Path) -> list[Problem]:
    """Return what the servers find wrong with sound settings, each at the setting concerned."""
    file = SettingsFile(path)
    return _problems(file, file.load(), table_problems)


def start_problems(path: Path, settings: Settings) -> list[Problem]:
    """Return the same for a running flow's changed file. No table is read, since a second copy of
    one might not fit in the worker's memory."""
    return _problems(SettingsFile(path), settings, _of_table_topics)


def _problems(
    file: SettingsFile, settings: Settings, of_tables: Callable[[Site], Iterator[Problem]]
) -> list[Problem]:
    found: list[Problem] = []
    with guarded_errors(settings), Site(settings) as site:
        servers: dict[str, Callable[[Site], Iterator[Problem]]] = {
            "kafka": _of_kafka,
            "redis": _of_redis,
            "registry": _of_registry,
            "tables": of_tables,
            "rules": _of_state,
        }
        for section, problems_of in servers.items():
            try:
                found += problems_of(site)
            except WorldError as error:
                found.append(Problem("cannot-connect", str(error), path=(section,)))
    redact = Redactor(settings)
    return [file.locate(replace(problem, message=redact(problem.message))) for problem in found]


def _of_kafka(site: Site) -> Iterator[Problem]:
    settings, survey = site.settings, site.survey
    topics = settings.topics
    paths: dict[str, KeyPath] = dict.fromkeys(topics.input, ("topics", "input"))
    uses = Uses()
    with suppress(ConfigError):  # it has been reported, and the other topics can still be judged
        uses = ruleset.uses_of(site.pipeline(site.rules))
    written = list(blueprints(topics, uses, []))
    paths |= dict.fromkeys([*written, *settings.consumed_topics[len(topics.input) :]], ("topics",))
    survey.names()
    for topic in sorted(paths):
        yield from (
            replace(problem, path=paths[topic])
            for problem in _of_topic(site, topic, topic in written)
        )
    if not survey.may_join(settings.group):
        yield _lacking(f"Read on the group {settings.group}", ("kafka", "group.id"))
    if settings.guarantee == "exactly_once" and survey.is_built_in():
        yield Problem("cannot-connect", NO_TRANSACTIONS, path=("kafka",))
    elif settings.guarantee == "exactly_once":
        with closing(Sink(Clients(settings, role="check"))) as sink:
            try:
                sink.connect()
            except WorldError as error:
                code = "missing-right" if "permission" in str(error) else "cannot-connect"
                yield Problem(code, str(error), path=("kafka",))


def _of_topic(site: Site, topic: str, is_written: bool) -> Iterator[Problem]:
    settings, survey = site.settings, site.survey
    is_input = topic in settings.topics.input
    if survey.is_missing(topic):
        if not (is_input or is_written):  # set-state-fail, which the first redrive creates
            return
        message = f"there is no topic {topic}"
        if is_input:
            hint = "a worker waits for it; create it, or let `update-attribute send` do so"
            yield Problem("missing-topic", message, hint=hint)
        elif refusal := survey.refusal_to_create(topic):
            hint = "create it, or give this user Create on it"
            yield Problem("missing-topic", f"{message}, and Kafka says: {refusal}", hint=hint)
        else:
            yield Problem("missing-topic", f"{message} yet; a worker will create it", "note")
        return
    needed = survey.rights([topic])[topic] if is_written else ["Read"]
    needed += ["DescribeConfigs"] * (is_written or is_input)
    lacking = survey.lacking(topic, needed)
    # Without Read or Write, the broker does not describe the topic, and so names no right.
    for right in [right for right in lacking if right != "DescribeConfigs"] or lacking:
        problem = _lacking(f"{right} on the topic {topic}")
        if right == "DescribeConfigs":
            hint = "without it, a worker assumes the default size limit and no compaction"
            hint += ", and gives the outputs that it creates unlimited retention" * is_input
            problem = replace(problem, severity="warning", hint=hint)
        yield problem
    survey.expected_limits(topic)
    if mistake := survey.policy_mistake(topic):
        yield Problem("bad-topic", mistake)


def _of_table_topics(site: Site) -> Iterator[Problem]:
    for name, source in site.settings.tables.items():
        path = ("tables", name, "topic")
        if source.topic and site.survey.is_missing(source.topic):
            yield Problem("missing-topic", f"there is no topic {source.topic}", path=path)
        elif source.topic and site.survey.lacking(source.topic, ["Read"]):
            yield _lacking(f"Read on the topic {source.topic}", path)


def _lacking(right: str, path: KeyPath = ()) -> Problem:
    return Problem("missing-right", f"this Kafka user needs {right}", path=path)


def _of_registry(site: Site) -> Iterator[Problem]:
    settings = site.settings
    if settings.needs_registry:
        site.registry.probe()
    if settings.write.value != "registry":
        return
    try:
        topics = site.pipeline(site.rules).destinations.fixed.values()
    except ConfigError:
        return  # it has been reported
    for subject in sorted({subject_of(settings.write, topic) for topic in topics}):
        try:
            frame(site.latest_schema(subject))
        except RecordError as error:
            hint = "no value can be written for this subject until it has a usable schema"
            yield Problem("missing-schema", str(error), "warning", hint, path=("write",))


def _of_state(site: Site) -> Iterator[Problem]:
    """Yield the refusal that rules would meet for leaving stored values behind. Whatever keeps that
    from being known has been reported, or is mended by a worker's start."""
    settings = site.settings
    with suppress(ConfigError, WorldError):
        outlines = outlines_of(site.rules)
        if (
            outlines
            and site.clients.reachable
            and not site.survey.is_missing(settings.topics.control)
        ):
            guard = StrandingGuard(settings, site.clients)
            try:
                guard.require_nothing_stranded(guard.recorded(), outlines)
            except Stranded as refusal:
                yield Problem("state-stranded", str(refusal), path=("rules",))


def _of_redis(site: Site) -> Iterator[Problem]:
    settings = site.settings
    if settings.redis is None:
        return
    with closing(Store(settings.redis, settings.namespace)) as store:
        refused = list(refusals(store))
        for refusal in refused:
            code = "missing-right" if "permission" in refusal else "cannot-connect"
            yield Problem(code, refusal, path=("redis",))
        try:
            store.require_safe_eviction()
        except Unavailable as cause:
            with suppress(ConfigError):  # it has been reported
                if not site.rules.states:
                    return
            yield Problem("redis-evicts", str(cause), path=("redis",))
