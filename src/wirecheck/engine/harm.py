"""The one order of harm: what loses data or breaks a client comes first, and headers come last."""

from enum import IntEnum, auto

from wirecheck.experiment.declaration import REJECTED, Phase
from wirecheck.probes.catalogue import PROBES
from wirecheck.rules.clients import broken_at
from wirecheck.wire.run import Finding, Result
from wirecheck.wire.vocabulary import Severity, Verdict, is_among, layer_rank


class Harm(IntEnum):
    UNUSABLE = auto()
    """The plainest request of a mode fails."""
    LOSES_DATA = auto()
    """The server answers 200, and content, a tool or a format was lost."""
    BREAKS_CLIENT = auto()
    REFUSED = auto()
    """A valid request is refused, so the application at least knows."""
    CHANGED = auto()
    """A setting has no effect, or content arrives in another form."""
    IRREGULAR = auto()
    """Counts, labels, and the way in which a mistake is refused."""
    HEADERS = auto()


_HEADERS = "*.request_id endpoint.rate_limit_headers endpoint.header_invalid errors.retry_after_invalid"
_BOOKKEEPING = """
    usage.* *.usage stream.include_usage anthropic.cache anthropic.count_tokens errors.* anthropic.error_envelope
    endpoint.model*
"""
_BILL = "usage.input_count usage.output_count usage.hidden_prompt"
_CONTENT = """
    messages.* tools.* structured.* embeddings.* anthropic.tool_result_image responses.instructions
    responses.previous_response_id
"""
_ANY_DIFFERENCE_LOSES = """
    params.context_overflow *.values_returned stream.parity embeddings.batch_equal endpoint.text_lost
    endpoint.answer_in_reasoning params.prompt_cut params.stop_in_reasoning tools.call_as_text
    tools.call_in_reasoning tools.history_lost endpoint.replies_cross tools.text*
"""


def harm_of(problem: Result | Finding) -> Harm:
    """A result that is given here must differ from what is expected."""
    name = problem.feature if isinstance(problem, Result) else problem.id
    if is_among(name, _HEADERS):
        return Harm.HEADERS
    if isinstance(problem, Result):
        return _harm_of_result(problem)
    if is_among(name, _ANY_DIFFERENCE_LOSES):
        return Harm.LOSES_DATA
    breaks = problem.severity is Severity.ERROR or broken_at(problem)
    # The request has failed in any case where only the error's form is wrong.
    if breaks and name not in ("errors.envelope", "errors.message_missing"):
        return Harm.BREAKS_CLIENT
    return Harm.IRREGULAR


def _harm_of_result(result: Result) -> Harm:
    probe, verdict = PROBES.get(result.feature), result.verdict
    fails = verdict in (Verdict.BROKEN, Verdict.REJECTED)
    if probe and probe.opens and fails:
        return Harm.UNUSABLE
    if not fails and is_among(result.feature, _ANY_DIFFERENCE_LOSES):
        return Harm.LOSES_DATA
    if is_among(result.feature, _BILL) and "overcharge" in result.facts:
        return Harm.CHANGED
    if result.expected == REJECTED or is_among(result.feature, _BOOKKEEPING):
        return Harm.IRREGULAR
    if verdict is Verdict.BROKEN:
        return Harm.BREAKS_CLIENT
    if verdict is Verdict.REJECTED:
        return Harm.REFUSED
    if verdict is Verdict.IGNORED and (probe is None or is_among(result.feature, _CONTENT)):
        return Harm.LOSES_DATA
    return Harm.CHANGED


def by_harm(problem: Result | Finding) -> tuple[int, ...]:
    """A key that sorts the most harmful first.

    At equal harm, what always fails comes before what sometimes does, and a feature's own test before a generated
    request that needs several things together.
    """
    if isinstance(problem, Finding):
        return harm_of(problem), 0, 0, len(Verdict) + list(Severity).index(problem.severity), layer_rank(problem.layer)
    probe = PROBES.get(problem.feature)
    is_generated = probe is not None and probe.phase is Phase.COMBINED
    verdict = list(Verdict).index(problem.verdict)
    return harm_of(problem), problem.rate is not None, is_generated, verdict, layer_rank(problem.layer)
