"""Stateless rules as one generated function, from a FlowFile straight to its output."""

from collections.abc import Callable

from worker.config.rules import DROP
from worker.el.compiler import Code
from worker.flowfile import AS_TEXT, FlowFile
from worker.rules.chain import Chain
from worker.rules.codegen import StepsCode, may_start_again

Direct = Callable[[FlowFile], list[FlowFile]]
"""Of a FlowFile that reads as text. On any exception, `Chain.run` has the answer."""


def compile_direct(chain: Chain) -> Direct | None:
    """None for rules that only the general code can run."""
    if chain.states or not may_start_again(chain, chain.reads):
        return None
    code = Code(chain.context)
    fields = "attributes, value, given.origin, key, given.identity or given"
    steps = StepsCode(code, chain, f"FlowFile({fields})", AS_TEXT)
    with code.block("def direct(given):"):
        code.line("attributes, key, value = given.attributes.copy(), given.key, given.content")
        code.line("state, document = NO_STATE, None")
        steps.evaluate(untouched="given")
        code.line(f"return [] if to == DROP else [FlowFile({fields}, to)]")
    direct: Direct = code.define("direct", **steps.names, FlowFile=FlowFile, DROP=DROP)
    return direct
