"""All that `diff` knows of the first release, whose runs say neither their modes nor what they covered."""

from collections.abc import Iterator
from dataclasses import replace

from wirecheck.contracts.evidence import Evidence
from wirecheck.contracts.names import RELEASED, released_parts
from wirecheck.probes.aliases import ALIASES
from wirecheck.probes.catalogue import FEATURES
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.modes import CHAT, mode_of
from wirecheck.wire.run import Coverage, Result, ResultId
from wirecheck.wire.vocabulary import Verdict

_PROBES = {name: ResultId.parse(name) for name in RELEASED if name not in RULES and not released_parts(name)}
_FEATURES = {identifier.feature for identifier in _PROBES.values()}
_SENT_STREAMED = tuple(
    f"params.edges.{part}" for part in ("top_p_zero", "negative_seed", "no_top_logprobs", "no_stream_usage")
)
_ALSO_STREAMED = (
    *("params.temperature", "params.seed", "structured.json_object"),
    *("tools.choice_required", "tools.choice_none", "responses.instructions"),
)
"""Once these worked unstreamed, a stream was tried too. Only the summary says that it was the stream that failed."""
_LOST_IN_STREAMS = "only unstreamed"
_LIMIT_OF_ONE = ResultId("params.limit_of_one", "", CHAT.name)


def _present_id(released: str) -> ResultId:
    identifier = ResultId.parse(ALIASES.get(released, released))
    if identifier.mode or identifier.feature not in FEATURES:
        return identifier
    mode = FEATURES[identifier.feature].home[0]
    return identifier._replace(mode=(mode.streaming if released in _SENT_STREAMED else mode).name)


def _streamed_id(released: str) -> ResultId:
    return ResultId(released, "", FEATURES[released].home[0].streaming.name)


COVERED = Coverage(
    tuple(map(str, (*map(_present_id, _PROBES), *map(_streamed_id, _ALSO_STREAMED)))),
    tuple(name for name in RELEASED if name in RULES),
)


def results_by_mode(evidence: Evidence) -> Iterator[Result]:
    """Its results under the ids that they would have today."""
    yield from (result for result in evidence.run.results if result.feature not in _FEATURES)
    yield from _limit_of_one(evidence)
    stored = {result.id: result for result in evidence.run.results}
    with_parts = {result.feature for result in stored.values() if result.is_part}
    for released, parsed in _PROBES.items():
        # A probe could conclude before it came to its parts.
        result = stored.get(released if parsed.feature in with_parts else parsed.feature)
        if result and released in _ALSO_STREAMED and _saw_a_stream(result, evidence):
            lost = _LOST_IN_STREAMS in result.summary
            yield _under(replace(result, verdict=Verdict.IGNORED) if lost else result, _streamed_id(released))
            result = replace(result, verdict=Verdict.HONOURED)
        if result:
            yield _under(result, _present_id(released))


def _limit_of_one(evidence: Evidence) -> Iterator[Result]:
    """It had no such probe, but many of its probes asked for one token."""
    answered = tuple(
        reply.position
        for reply in evidence.replies
        if mode_of(reply.reading) is CHAT and reply.prompt.limit == 1 and not reply.failure
    )
    if answered:
        yield Result(str(_LIMIT_OF_ONE), Verdict.ACCEPTED, "a limit of one token was answered", exchanges=answered)


def _saw_a_stream(result: Result, evidence: Evidence) -> bool:
    """A stream that failed or was refused left the verdict `honoured`."""
    streams = [reply for at in result.exchanges if (reply := evidence.replies[at]).reading.request.get("stream")]
    worked = result.verdict is Verdict.HONOURED and bool(streams) and not any(reply.failure for reply in streams)
    return worked or (result.verdict is Verdict.ALTERED and _LOST_IN_STREAMS in result.summary)


def _under(result: Result, identifier: ResultId) -> Result:
    return replace(result, id=str(identifier), **identifier._asdict())
