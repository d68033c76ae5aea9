"""Whether a workload gets cache hits where the recording had them, through each of its cache markers."""

from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, altered, failure_of, honoured, ignored
from wirecheck.probes.witness.arrival import SHORTEST, TextEnd
from wirecheck.probes.workload.client import ClientTrial
from wirecheck.probes.workload.conversation import turn_of
from wirecheck.probes.workload.replies import broken_sums
from wirecheck.probes.workload.sketch import Body
from wirecheck.probes.workload.texts import TextWriter, turn_texts
from wirecheck.probes.workload.tools import descriptions
from wirecheck.wire.reading import Api
from wirecheck.wire.usage import reported_usage
from wirecheck.wire.vocabulary import Verdict
from wirecheck.wire.walking import Path, removed, spelled, walk

LEAST_HIT = 256
"""Tokens. A smaller hit is the template's own."""
LONGEST_PREFIX = 4_400
"""Tokens. No provider needs more than 4,096 before it caches."""
_CHARACTERS_A_TOKEN = 5.2
_TRIES = 3
_PROMPT_ORDER = ("tools", "system", "instructions", "messages", "input", "cache_control")


async def hits(client: ClientTrial) -> Outcome:
    sketch, wanted = client.whole, min(client.workload.replies.cached_tokens, LONGEST_PREFIX)
    markers = [node.path for node in walk(sketch) if node.key == "cache_control" and node.value]
    shown: list[Reply] = []
    for marker in markers or [()]:
        alone = sketch
        for other in markers:
            alone = alone if other == marker else removed(alone, other)
        body = _with_a_new_prefix(client, alone, marker, wanted)
        first = await _sent(client, body, 0)
        if shown and (first.usage.cache_write_tokens or 0) >= wanted // 2:
            continue  # Another marker has shown that what is written is read.
        for sample in range(1, 1 + _TRIES):
            again = await _sent(client, _one_round_later(client, body, sample), sample)
            if (again.usage.cached_tokens or 0) >= wanted // 2:
                break
        else:
            client.trial.cite({again.position: False})
            facts = {"cached": again.usage.cached_tokens or 0, "recorded": client.workload.replies.cached_tokens}
            if marker:
                return ignored("marker_gives_no_hit", again, first, place=spelled(marker), **facts)
            return ignored("no_cache_hit", again, first, **facts)
        if complaints := [*broken_sums(again, client.workload.replies), *_moved_count(client, again, first)]:
            client.trial.cite({again.position: False})
            return altered("replies_differ", again, first, complaints="; ".join(complaints))
        shown += [again, first]
    return honoured("cache_hit", *shown, cached=shown[0].usage.cached_tokens)


def _with_a_new_prefix(client: ClientTrial, sketch: Body, marker: Path, tokens: int) -> Body:
    """Brings the texts that the marker covers to their real size, from the first, until they have so many tokens."""

    def position(path: Path) -> tuple[int, ...]:
        field = _PROMPT_ORDER.index(str(path[0])) if path[0] in _PROMPT_ORDER else len(_PROMPT_ORDER)
        return field, *(step for step in path if isinstance(step, int))

    of_tools = [slot for slot in descriptions(sketch) if not slot.in_a_schema]
    texts = sorted([*of_tools, *turn_texts(sketch)], key=lambda slot: position(slot.path))
    covered = [slot for slot in texts if marker and position(slot.path)[: len(position(marker))] <= position(marker)]
    covered = covered or texts
    left, sizes = round(tokens * _CHARACTERS_A_TOKEN), {}
    for slot in covered:
        sizes[slot] = max(SHORTEST, min(slot.room, left))
        left -= round(sizes[slot] * (1 + slot.wide))
    # Our prose may have fewer tokens than the recorded, and a marker may have covered too few.
    longest = max(covered, key=lambda slot: slot.size)
    sizes[longest] += max(0, left)
    new = f"Run {client.trial.unseen} {client.streamed} {spelled(marker)}."
    first = next(slot for slot in covered if slot is longest or not slot.in_a_tool)
    return TextWriter(sketch, sizes, {(first, TextEnd.START): new}).body()


def _one_round_later(client: ClientTrial, body: Body, sample: int) -> Body:
    """An application seldom repeats a whole request, so a cache of identical ones must not pass."""
    items = body.get(client.talk.key)
    if not (isinstance(items, list) and items and turn_of(items[-1]) == "user"):
        return body
    later = [{"role": "assistant", "content": "Hello."}, {"role": "user", "content": f"Go on with step {sample}."}]
    return body | {client.talk.key: [*items, *later]}


async def _sent(client: ClientTrial, body: Body, sample: int) -> Reply:
    reply = await client.briefly(body, sample)
    if reply.reading.error or reply.throttled:
        raise Concluded(replace(failure_of(reply), verdict=Verdict.INCONCLUSIVE))
    return reply


def _moved_count(client: ClientTrial, hit: Reply, miss: Reply) -> list[str]:
    """One prompt must count the same whether it is cached or not, or the application works out another cost."""
    if client.workload.api is Api.ANTHROPIC:
        counts = [reply.usage.input_tokens for reply in (hit, miss)]
    elif "cached" in client.workload.replies.sums:
        counts = [reported_usage(reply.usage.raw).input_tokens for reply in (hit, miss)]
    else:
        return []
    if abs((counts[0] or 0) - (counts[1] or 0)) < (hit.usage.cached_tokens or 0) // 2:
        return []
    return [f"the input is {counts[0]} tokens with a hit, and {counts[1]} without"]
