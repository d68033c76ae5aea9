"""Whether the requests that two runs both sent count more tokens in the second.

The reference has the same template, so no allowance is made for what tools or turns cost.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from wirecheck.diff.likeness import Likeness, RequestKind, SharedCounts
from wirecheck.experiment.calls import Reply
from wirecheck.wire.jsontext import as_dict, as_list
from wirecheck.wire.modes import DIALECTS
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Run

TEMPLATE_CHANGE = 10
"""The tokens that a new release of a template may add without being a regression."""
INPUT_SHARE, OUTPUT_SHARE = 0.02, 0.05
END_TOKENS = 3
"""What a server may count beyond the text of a reply."""
_CALL_TOKENS = 10
"""The same for calls, whose ids and white space do not show as the model wrote them."""
_JOINT = 2
_SHORTEST_REPLY = 10
_FEWEST_RISEN = 2
_NOT_IN_THE_PROMPT = ("model", "seed", "user", "metadata", "store")
_ADDS_OWN_TEXT = ("previous_response_id", "conversation", "web_search_options", "context_management")

Requests = dict[tuple[str, str, str], list[Reply]]
"""The replies by API, backend and body."""


class Pair(NamedTuple):
    old: Reply
    new: Reply
    before: int
    after: int
    allowed: float


class Shared(NamedTuple):
    found: SharedCounts
    risen: Sequence[Pair] = ()
    is_sure: bool = False
    """False where one request alone counts more, and others of its form do not."""


def requests_of(run: Run, label: str) -> Requests:
    """`label` is the field or header that names the backend, where there are several."""
    requests: Requests = {}
    for position, exchange in enumerate(run.exchanges):
        reply = Reply(position, Reading(exchange))
        api, fields = reply.reading.api, reply.reading.request
        if api in DIALECTS and fields.get("model") == run.target.model and _is_all_sent(fields) and not reply.failure:
            body = json.dumps({name: value for name, value in fields.items() if name not in _NOT_IN_THE_PROMPT})
            if reply.usage.input_tokens:
                requests.setdefault((str(api), reply.label(label) if label else "", body), []).append(reply)
    return requests


def compare_inputs(old: Requests, new: Requests, added: int) -> Shared:
    """`added` is what the fixed texts show to be added to every prompt."""
    for name, requests in (("the reference", old), ("this run", new)):
        if any(map(_varies, requests.values())):
            return _not_compared(f"{name} has several counts for one request")
    pairs = []
    for key in (key for key in old if key in new):
        one, other = max(old[key], key=_input), min(new[key], key=_input)
        if not _is_only_cache(one, other):
            allowed = max(added, 0) + max(TEMPLATE_CHANGE, INPUT_SHARE * _input(one))
            pairs.append(Pair(one, other, _input(one), _input(other), allowed))
    risen = [pair for pair in pairs if pair.after - pair.before > pair.allowed]
    if not risen:
        return _unchanged(pairs) if pairs else _not_compared("the runs have no request in common")
    alike = [pair for pair in pairs if _form(pair.new) == _form(risen[0].new)]
    return _risen(pairs, risen, is_sure=len(risen) >= min(_FEWEST_RISEN, len(alike)))


def compare_outputs(old: Requests, new: Requests, *, thinks: bool) -> Shared:
    """Only replies with the same text are compared. Thinking that the reference did not have counts as output."""
    if thinks:
        return _not_compared("the reference's model thinks, and the length of that varies")
    pairs = [pair for key in old if key in new and (pair := _same_text(old[key], new[key]))]
    risen = [pair for pair in pairs if pair.after - pair.before > pair.allowed]
    # Counts that only wander fall as often as they rise.
    fallen = sum(pair.before - pair.after > pair.allowed for pair in pairs)
    if len(risen) >= _FEWEST_RISEN + 3 * fallen:
        return _risen(pairs, risen, is_sure=True)
    if risen:
        return _not_compared("they vary for the same text")
    # A count at the limit cannot rise, and that of a word or two rises too little.
    telling = [pair for pair in pairs if pair.before >= _SHORTEST_REPLY and not pair.old.ran_out]
    if len(telling) < _FEWEST_RISEN:
        return _not_compared("too few complete replies have the same text in both runs")
    return _unchanged(telling)


def _is_all_sent(fields: dict[str, object]) -> bool:
    """Stored turns, and the results of a server's own tools, differ from one run to the next."""
    kinds = {str(as_dict(tool).get("type", "function")) for tool in as_list(fields.get("tools"))}
    return kinds <= {"function", "custom"} and not any(name in fields for name in _ADDS_OWN_TEXT)


def _input(reply: Reply) -> int:
    return reply.usage.input_tokens or 0


def _varies(replies: Sequence[Reply]) -> bool:
    least, most = min(replies, key=_input), max(replies, key=_input)
    return _input(most) - _input(least) > _JOINT and not _is_only_cache(least, most)


def _is_only_cache(one: Reply, other: Reply) -> bool:
    """Some servers leave what they have cached out of the count."""
    cached = (one.usage.cached_tokens or 0) - (other.usage.cached_tokens or 0)
    return cached > _JOINT and abs(_input(other) - _input(one) - cached) <= _JOINT


def _same_text(old: Sequence[Reply], new: Sequence[Reply]) -> Pair | None:
    if old[0].prompt.effort or any(reply.thinking_tokens for reply in old):
        return None
    # Of the replies with one text, the reference's highest count is kept, and this run's lowest.
    earlier = {_written(reply): reply for reply in sorted(old, key=_output)}
    later = {_written(reply): reply for reply in sorted(new, key=_output, reverse=True)}
    for text, one in earlier.items():
        if (other := later.get(text)) and one.written and one.usage.output_tokens and other.usage.output_tokens:
            allowed = max(_CALL_TOKENS if one.calls else END_TOKENS, OUTPUT_SHARE * _output(one))
            return Pair(one, other, _output(one), _output(other), allowed)
    return None


def _output(reply: Reply) -> int:
    return reply.billed_output


def _written(reply: Reply) -> str:
    texts = [(each.text, each.reasoning) for each in reply.answer.candidates]
    return repr((texts, [(call.name, call.arguments) for call in reply.calls]))


def _kinds(reply: Reply) -> set[RequestKind]:
    has = {
        RequestKind.TOOLS: reply.prompt.tools,
        RequestKind.HISTORY: any(message.role == "assistant" for message in reply.prompt.messages),
        RequestKind.STREAM: reply.reading.request.get("stream"),
    }
    return {kind for kind, value in has.items() if value}


def _form(reply: Reply) -> tuple[object, ...]:
    return reply.mode_name, set(reply.reading.request), {message.role for message in reply.prompt.messages}


def _not_compared(why_not: str) -> Shared:
    return Shared(SharedCounts(Likeness.NOT_COMPARED, why_not=why_not))


def _unchanged(pairs: Sequence[Pair]) -> Shared:
    kinds = tuple(kind for kind in RequestKind if any(kind in _kinds(pair.new) for pair in pairs))
    return Shared(SharedCounts(Likeness.NO_DIFFERENCE_SEEN, len(pairs), kinds))


def _risen(pairs: Sequence[Pair], risen: Sequence[Pair], *, is_sure: bool) -> Shared:
    kinds = tuple(kind for kind in RequestKind if all(kind in _kinds(pair.new) for pair in risen))
    before, after = sum(pair.before for pair in risen), sum(pair.after for pair in risen)
    return Shared(SharedCounts(Likeness.DIFFERS, len(pairs), kinds, len(risen), before, after), risen, is_sure)
