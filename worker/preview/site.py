"""The topics and the state that a settings file names, for commands that only look."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import cached_property, lru_cache
from pathlib import Path

from worker.admin.namespace import Copy, Entry
from worker.check import compile_rules
from worker.check.fitness import output_topics
from worker.config.settings import Settings
from worker.config.shape import did_you_mean
from worker.errors import RecordError, UpdateAttributeError
from worker.flowfile.variables import Slot
from worker.kafka.clients import Clients
from worker.kafka.creation import BROKER_DEFAULT
from worker.kafka.misses import missing_topic
from worker.kafka.reader import NoSuchTopic, TopicReader
from worker.kafka.recent import Recent
from worker.kafka.records import Limits, Schema, Wanted
from worker.kafka.registry import Registry
from worker.kafka.survey import Survey
from worker.pipeline import Pipeline
from worker.rules import Chain
from worker.rules.tables import Sources, sources_in
from worker.service import ruleset
from worker.service.tables import TopicTables

ANY_JSON = Schema(2**31 - 1, "JSON")
"""The schema that stands in for any other. Saved records hold their values decoded, so no registry
is needed to run them."""
_MOST_SCHEMAS = 10_000
_MOST_TOPICS = 10_000  # an expression can name one for each record


class Site(ExitStack):
    """The servers of one settings file. A site connects on first use, unless it is `offline`, and
    hangs up at the end of its `with` block."""

    def __init__(self, settings: Settings, *, offline: bool = False) -> None:
        super().__init__()
        self.settings = settings
        self.offline = offline
        self._readers: dict[str, TopicReader] = {}
        self._answer = lru_cache(_MOST_SCHEMAS)(self._ask)

    @cached_property
    def clients(self) -> Clients:
        return Clients(self.settings)

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.clients, self.settings)

    @cached_property
    def rules(self) -> Chain:
        """The rules as a worker would load them. Raises `ConfigError`."""
        return ruleset.load(self.settings).chain

    def pipeline(self, chain: Chain) -> Pipeline:
        """Build a pipeline as a worker would. Every pipeline of this package comes from here.

        All have one digest, so that the trace header takes its room but is no difference.
        """

        @lru_cache(_MOST_TOPICS)
        def look_up(topic: str) -> Limits | None:
            if self.offline:
                return Limits(int(self.settings.kafka.get("message.max.bytes") or BROKER_DEFAULT))
            if topic not in created and self.survey.is_missing(topic):
                return None
            return self.survey.expected_limits(topic)

        def limits_of(topic: str) -> Limits:
            if (limits := look_up(topic)) is None:
                raise RecordError(missing_topic(topic))
            return limits

        pipeline = Pipeline(chain, self.settings, limits_of, self.schema, digest="0" * 12)
        created = {*self.settings.topics.built_in, *pipeline.destinations.fixed.values()}
        return pipeline

    @cached_property
    def viewer(self) -> Pipeline:
        """A pipeline whose `record` decodes every attribute, whatever the rules read."""
        chain = compile_rules({"set": {"unused": ""}}).chain
        chain.reads = None
        return self.pipeline(chain)

    @cached_property
    def registry(self) -> Registry:
        if not self.settings.registry:
            raise UpdateAttributeError("the settings have no registry.url")
        return Registry(self.settings.registry)

    @cached_property
    def tables(self) -> Sources:
        """What a worker has in place of the rules' files, with each topic read to its end.

        Offline, the rules' files stand in for the topics.
        """
        sources = sources_in(self.settings)
        if self.offline:
            return {name: source for name, source in sources.items() if isinstance(source, Path)}
        with closing(TopicTables(self.settings, sources, self.clients, self.schema)) as topics:
            topics.catch_up()
        return sources

    def latest_schema(self, subject: str) -> Schema:
        return self.schema(Wanted(subject))

    def schema(self, wanted: Wanted) -> Schema:
        """Return a schema. All pipelines get the same answer, and the registry is asked once."""
        if isinstance(answer := self._answer(wanted._replace(fresh=False)), str):
            raise RecordError(answer)
        return answer

    def _ask(self, wanted: Wanted) -> Schema | str:
        """The schema, or why there is none."""
        if self.offline:
            is_json = wanted.id in (None, ANY_JSON.id)
            return ANY_JSON if is_json else "it was saved without being decoded"
        try:
            return self.registry.schema(wanted)
        except RecordError as error:
            return str(error)

    def reader(self, topic: str) -> TopicReader:
        if topic not in self._readers:
            try:
                reader = TopicReader(self.clients, topic)
            except NoSuchTopic as error:
                raise NoSuchTopic(f"{error}{self._remedy(topic)}") from None
            self._readers[topic] = self.enter_context(closing(reader))
        return self._readers[topic]

    def recent(
        self,
        topics: Sequence[str],
        last: int | None,
        since: int | None = None,
        on_search: Callable[[], None] = lambda: None,
    ) -> Recent:
        return Recent([self.reader(topic) for topic in topics], last, since, on_search)

    def topics_of(self, name: str) -> list[str]:
        """The topics that a role stands for. Any other name is a topic's own."""
        topics = self.settings.topics
        if name in (*topics.input, *topics.built_in):
            return [name]
        if name in self._roles:
            return self._roles[name]
        outputs = output_topics(ruleset.load(self.settings, needs_redis=False).chain, topics)
        if isinstance(topic := outputs.get(name), str):
            return [topic]
        if topic is not None:
            raise UpdateAttributeError(
                f"an expression names the topic of {name!r} ({topic.text}); give the topic itself"
            )
        if name not in outputs.values() and self.survey.is_missing(name):
            roles = [*self._roles, *outputs]
            hint = did_you_mean(name, roles) or f"the roles are {', '.join(roles)}"
            raise UpdateAttributeError(f"{name!r} is neither a role nor a topic; {hint}")
        return [name]

    @cached_property
    def _namespace(self) -> Copy:
        return self.enter_context(closing(Copy(self.settings)))

    def stored(self, slots: Collection[Slot]) -> Iterable[Entry]:
        """Return what Redis holds for these slots now."""
        return self._namespace.read(slots)

    @cached_property
    def _roles(self) -> dict[str, list[str]]:
        topics = self.settings.topics
        return {
            "input": topics.input,
            "success": [topics.success],
            "failure": [topics.failure],
            "set-state-fail": [topics.set_state_fail],
            "provenance": [topics.provenance],
        }

    def _remedy(self, topic: str) -> str:
        if topic in self.settings.topics.input:
            return "; `update-attribute send` creates it with the first FlowFile"
        return "; a worker creates it when it starts" * (topic in self.settings.topics.built_in)
