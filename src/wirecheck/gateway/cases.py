"""What is sent through a gateway: the features and forms that the probes declare, and each way to answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from wirecheck.experiment.prompts import FILLER, NOTE, QUESTION, assistant, system, user
from wirecheck.experiment.uses import Edit, Use, packed
from wirecheck.gateway import scripts
from wirecheck.gateway.scripts import MARK, TOOLS, Script
from wirecheck.probes.catalogue import FEATURES
from wirecheck.probes.generated.combinations import INGREDIENTS, combination_of, composed, next_combination, pairs_of
from wirecheck.probes.generated.shapes import PAIRED
from wirecheck.probes.generated.values import VALUES
from wirecheck.probes.messages.structure import IMAGES
from wirecheck.probes.tools.rounds import with_round
from wirecheck.wire.answer import Answer
from wirecheck.wire.apis.anthropic.forms import EPHEMERAL
from wirecheck.wire.apis.dialect import Body
from wirecheck.wire.grouping import grouped
from wirecheck.wire.jsontext import to_json_text
from wirecheck.wire.modes import Mode
from wirecheck.wire.prompt import Message, Prompt, Tool
from wirecheck.wire.reading import Api
from wirecheck.wire.toolcalls import tool_call
from wirecheck.wire.vocabulary import Verdict

Wanted = Callable[[str], bool]
"""Says whether the user selected the case with this id."""

_BASE = Prompt((user(QUESTION),), limit=64)
_GENERATED = ("forms", "values", "pairs")
_NOT_FOR_A_GATEWAY = ("responses.previous_response_id",)
"""It needs a stored answer. Features that OpenAI refuses are left out too, since a gateway may rightly refuse them."""


@dataclass(frozen=True)
class GatewayCase:
    ids: tuple[str, ...]
    prompt: Prompt
    script: Script | None = None
    """How the upstream answers. None takes the real upstream, or else a plain text."""
    members: tuple["GatewayCase", ...] = ()
    """Where several cases share this request, each of them alone."""
    edit: Callable[[Body], Body] = field(default=dict)

    def body(self, mode: Mode, model: str, mark: str) -> Body:
        return self.edit(mode.dialect.encode(_marked(self.prompt, mark), model, streamed=mode.streamed))


def _marked(prompt: Prompt, mark: str) -> Prompt:
    """The mark ends the last text of the user's. Texts that repeat are numbered, so that each can be followed."""
    messages = list(prompt.messages)
    for at, message in enumerate(messages):
        alone = Prompt((message,)).reworded(FILLER, f"{FILLER[:-1]} {at}.").reworded(NOTE, f"{NOTE[:-1]} ({at}).")
        messages[at] = alone.messages[0]
    with_text = [at for at, message in enumerate(messages) if message.text.strip() and message.role != "tool"]
    at = max(with_text, key=lambda at: (messages[at].role == "user", at))
    parts = list(messages[at].parts)
    last = max(place for place, part in enumerate(parts) if isinstance(part, str))
    parts[last] = f"{parts[last]} ({mark})"
    content = tuple(parts) if isinstance(messages[at].content, tuple) else f"{parts[0]}"
    messages[at] = replace(messages[at], content=content)
    return prompt.but(messages=tuple(messages))


def plain_case(mode: Mode) -> GatewayCase:
    return GatewayCase(("plain",), _with_usage(_BASE, mode))


def _with_usage(prompt: Prompt, mode: Mode) -> Prompt:
    return prompt.but(forms=(*prompt.forms, *mode.dialect.usage_forms)) if mode.streamed else prompt


def _with_tool(**schema: object) -> Edit:
    return lambda prompt: prompt.but(tools=(Tool("save", "Save", {"type": "object", **schema}),))


def _with_call(identifier: str, arguments: str) -> Edit:
    turn = Message("assistant", calls=(tool_call(identifier, TOOLS[0].name, arguments),))
    result = Message("tool", NOTE, call_id=identifier)
    return lambda prompt: prompt.but(messages=(*prompt.messages, turn, result), tools=TOOLS)


def _inside_a_round(message: Message) -> Edit:
    """Responses ties a result to its call by id alone. The other APIs want nothing between the two."""

    def add(prompt: Prompt) -> Prompt:
        *earlier, result = (prompt := with_round(NOTE)(prompt)).messages
        return prompt.but(messages=(*earlier, message, result))

    return add


def _with_thoughts(prompt: Prompt) -> Prompt:
    *earlier, turn, result = with_round(NOTE)(prompt).messages
    summary = [{"type": "summary_text", "text": "Ask the tool."}]
    thoughts = {
        "thinking": [{"type": "thinking", "thinking": "Ask the tool.", "signature": "c2lnbmVk"}],
        "reasoning": [{"type": "reasoning", "id": "rs_0001", "summary": summary, "encrypted_content": "c2lnbmVk"}],
    }
    return prompt.but(messages=(*earlier, replace(turn, vendor=thoughts), result), tools=TOOLS)


def _with_cache_marker(body: Body) -> Body:
    first, *others = body["messages"]
    part = {"type": "text", "text": first["content"], "cache_control": EPHEMERAL}
    return body | {"messages": [first | {"content": [part]}, *others]}


_NODE = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}
_BEYOND_CHAT = (Api.RESPONSES, Api.ANTHROPIC)
_OWN: dict[str, tuple[Edit, tuple[Api, ...]]] = {
    "result_image": (with_round((NOTE, IMAGES[0])), _BEYOND_CHAT),
    "result_parts": (with_round((NOTE, FILLER)), ()),
    "result_literals": (with_round("true", "12345678901234567890.10", '{"a": 1.0,  "b":"\\u00e9"}'), ()),
    "empty_arguments": (_with_call("call00001", ""), (Api.CHAT, Api.RESPONSES)),
    "foreign_call_id": (_with_call("functions.get_weather:0", '{"city":"Oslo"}'), (Api.CHAT, Api.RESPONSES)),
    "user_before_result": (_inside_a_round(user(FILLER)), (Api.RESPONSES,)),
    "assistant_before_result": (_inside_a_round(assistant(FILLER)), (Api.RESPONSES,)),
    "thoughts": (_with_thoughts, _BEYOND_CHAT),
    "schema_top": (_with_tool(description="A record", properties={}, additionalProperties=False), ()),
    "schema_union": (_with_tool(properties={"v": {"anyOf": [{"type": "string"}, {"type": "integer"}]}}), ()),
    "schema_recursive": (_with_tool(properties={"v": {"$ref": "#/$defs/node"}}, **{"$defs": {"node": _NODE}}), ()),
}
"""What can be judged only where the upstream's side is seen, with the APIs that have it unless all do."""


def request_cases(mode: Mode, wanted: Wanted) -> list[GatewayCase]:
    cases = [*_of_features(mode, wanted), *_generated(mode, wanted)]
    for name, (add, apis) in _OWN.items():
        if wanted(f"request.{name}") and (not apis or mode.api in apis):
            cases.append(GatewayCase((f"request.{name}",), add(_BASE)))
    for number, prompt in enumerate(_paired(mode), 1):
        if wanted(f"request.pairs.{number}"):
            cases.append(GatewayCase((f"request.pairs.{number}",), prompt))
    alike = grouped(cases, lambda case: to_json_text(mode.dialect.encode(case.prompt, "", streamed=mode.streamed)))
    cases = [replace(group[0], ids=tuple(name for case in group for name in case.ids)) for group in alike]
    if mode.api is Api.CHAT and wanted("request.cache_marker"):
        prompt = _BASE.but(messages=(system(NOTE), user(FILLER), assistant(FILLER), *_BASE.messages))
        cases.append(GatewayCase(("request.cache_marker",), prompt, edit=_with_cache_marker))
    return cases


def _of_features(mode: Mode, wanted: Wanted) -> Iterator[GatewayCase]:
    bundles: dict[str, dict[Use, str]] = {}
    for probe in FEATURES.values():
        name = probe.id.partition(".")[2]
        is_legal = Verdict.REJECTED not in probe.expected and probe.id not in _NOT_FOR_A_GATEWAY
        # The values that a model is asked to return are in the upstream's scripts.
        if not is_legal or name in _GENERATED or name == "values_returned":
            continue
        for part, use in probe.uses.get(mode, {}).items():
            if wanted(identifier := f"{probe.id}.{part}".removesuffix(".")):
                bundles.setdefault(probe.cases[part].bundle or identifier, {})[use] = identifier
    for uses in bundles.values():
        shared = packed(mode, _BASE, *uses)
        for group in grouped(uses, shared.__getitem__):
            members = tuple(GatewayCase((uses[use],), use.add(_BASE)) for use in group)
            yield _bundle(shared[group[0]], members)


def _generated(mode: Mode, wanted: Wanted) -> Iterator[GatewayCase]:
    alone = {}
    for probe in FEATURES.values():
        for part in probe.uses.get(mode, {}) if probe.id.partition(".")[2] in _GENERATED else ():
            if part in INGREDIENTS and wanted(identifier := f"{probe.id}.{part}"):
                alone[combination_of(part)] = GatewayCase((identifier,), composed(combination_of(part), _BASE))
    while alone:
        chosen = next_combination(list(alone), (), mode)
        if not mode.expresses(composed(chosen, _BASE)):
            chosen = next(iter(alone))
        members = tuple(alone.pop(each) for each in list(alone) if each <= chosen)
        yield _bundle(composed(chosen, _BASE), members)


@cache
def _paired(mode: Mode) -> list[Prompt]:
    """A few requests that hold each pair of features, since one may undo another."""
    pairs = (combination_of(*pair) for pair in pairs_of(PAIRED) if "previous" not in pair)
    left = [both for both in pairs if mode.expresses(composed(both, _BASE))]
    prompts = []
    while left:
        chosen = next_combination(left, (), mode)
        left = [both for both in left if not both <= chosen]
        prompts.append(composed(chosen, _BASE))
    return prompts


def _bundle(prompt: Prompt, members: tuple[GatewayCase, ...]) -> GatewayCase:
    if len(members) == 1:
        return members[0]
    return GatewayCase(tuple(name for case in members for name in case.ids), prompt, members=members)


_PARIS, _MILK = ('{"city":', f'"Paris {MARK}"', "}"), ('{"item":', f'"Milk {MARK}"', "}")
_AWKWARD = tuple(f"{value.start}{MARK}{value.end}" for name, value in VALUES.items() if name != "think_tags")
_AWKWARD_ARGUMENTS = to_json_text({"city": _AWKWARD, "n": [1.5, 2**53 - 1, True, None, {}]})
_TWO_CALLS = Script((), (_PARIS, _MILK))
_REPLIES = {
    "text": Script(),
    "awkward_text": Script((" ", *_AWKWARD, "\n")),
    "no_text": Script(()),
    "call": Script((), (_PARIS,)),
    "text_beside_call": Script(calls=(_PARIS,)),
    "parallel_calls": _TWO_CALLS,
    "call_without_arguments": Script((), (("{}",),)),
    "awkward_arguments": Script((), ((_AWKWARD_ARGUMENTS[:20], _AWKWARD_ARGUMENTS[20:]),)),
    "reasoning": Script(reasoning=("Think of ", MARK, ".")),
    "reasoning_before_call": Script((), (_PARIS,), ("Think of ", MARK, ".")),
    "limit": Script(ending="limit"),
    "limit_in_call": Script((), (_PARIS[:2],), ending="limit"),
    "filter": Script(ending="filter"),
    "refusal": Script(("I cannot ", "help with ", MARK), ending="refusal"),
    "stop_string": Script(ending="stop_string"),
    "cached_tokens": Script(cached=1_792, cache_writes=128),
}
_CHAT_STREAMS = {
    "interleaved_calls": replace(_TWO_CALLS, chunking=scripts.interleaved),
    "whole_calls": replace(_TWO_CALLS, chunking=scripts.whole_calls),
    "usage_beside_finish": Script(chunking=scripts.usage_beside_finish),
    "text_at_the_ends": Script(chunking=scripts.text_at_the_ends),
    "empty_opening": Script(chunking=scripts.empty_opening),
}
_THINKING_FORMS = {Api.ANTHROPIC: ("thinking_enabled",), Api.RESPONSES: ("reasoning_summary_auto",)}
OVERLAP = "reply.overlap"
_SENT_BACK = ("reply.parallel_calls", "reply.reasoning_before_call")


def case_ids(mode: Mode) -> list[str]:
    requests = [name for case in request_cases(mode, lambda _: True) for name in case.ids]
    return [
        "plain",
        *requests,
        *(f"reply.{name}" for name in (*_REPLIES, *_CHAT_STREAMS)),
        *(f"{name}.sent_back" for name in _SENT_BACK),
        OVERLAP,
    ]


def reply_cases(mode: Mode, wanted: Wanted, *, from_chat_stream: bool) -> list[GatewayCase]:
    replies = _REPLIES | _CHAT_STREAMS if from_chat_stream else _REPLIES
    cases = (_answered(f"reply.{name}", script, mode) for name, script in replies.items())
    return [case for case in cases if wanted(case.ids[0]) or wanted(f"{case.ids[0]}.sent_back")]


def next_turn(case: GatewayCase, answer: Answer) -> GatewayCase | None:
    """The client sends back the turn that it got, as an SDK does, with a result for each call."""
    turn = answer.verbatim or answer.turn
    if case.ids[0] not in _SENT_BACK or not turn.calls or any(call.parsed is None for call in turn.calls):
        return None
    results = (Message("tool", NOTE, call_id=call.id) for call in turn.calls)
    prompt = case.prompt.but(messages=(*case.prompt.messages, turn, *results))
    return GatewayCase((f"{case.ids[0]}.sent_back",), prompt, Script())


def overlap_case(mode: Mode) -> GatewayCase:
    """Its pauses keep many streams open at once."""
    return _answered(OVERLAP, Script(calls=(_PARIS, _MILK), pause=0.01), mode)


def _answered(identifier: str, script: Script, mode: Mode) -> GatewayCase:
    prompt = _BASE.but(tools=TOOLS if script.calls else (), stop=("END",) if script.ending == "stop_string" else None)
    if mode.api is Api.RESPONSES:
        prompt = prompt.but(stop=None)
    if script.reasoning:
        prompt = prompt.but(forms=_THINKING_FORMS.get(mode.api, ()))
    return GatewayCase((identifier,), _with_usage(prompt, mode), script)
