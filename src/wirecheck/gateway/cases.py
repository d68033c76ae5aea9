"""What is sent through a gateway: the features and forms that the probes declare, and each way to answer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from wirecheck.experiment.prompts import FILLER, NOTE, QUESTION, assistant, system, user
from wirecheck.experiment.uses import Edit, Use, packed
from wirecheck.gateway import picture, scripts
from wirecheck.gateway.scripts import MARK, TOOLS, Script
from wirecheck.probes.catalogue import IN_REQUESTS
from wirecheck.probes.generated.combinations import (
    INGREDIENTS,
    combination_of,
    composed,
    next_combination,
    pairs_of,
    unwritten,
)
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
from wirecheck.wire.prompt import Media, Message, OutputFormat, Prompt, Tool
from wirecheck.wire.reading import Api
from wirecheck.wire.toolcalls import tool_call
from wirecheck.wire.vocabulary import Verdict

Wanted = Callable[[str], bool]
"""Says whether the user selected the case with this id."""

_BASE = Prompt((user(QUESTION),), limit=64)
_OWN_ADDRESS = "http://127.0.0.1:0/v1"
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

    def body(self, mode: Mode, model: str, mark: str, address: str = _OWN_ADDRESS) -> Body:
        """`address` is the fake upstream's."""
        prompt = _marked(self.prompt, mark).reworded(_OWN_ADDRESS, address)
        return self.edit(mode.dialect.encode(prompt, model, streamed=mode.streamed))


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


def _with_redacted_thoughts(prompt: Prompt) -> Prompt:
    *earlier, turn, result = (prompt := _with_thoughts(prompt)).messages
    turn = replace(turn, vendor={"thinking": [scripts.REDACTED, *turn.vendor["thinking"]]})
    return prompt.but(messages=(*earlier, turn, result))


def _with(**settings: object) -> Edit:
    return lambda prompt: prompt.but(**settings)


def _after(*messages: Message) -> Edit:
    return lambda prompt: prompt.but(messages=(*messages, *prompt.messages))


def _with_image(data: str) -> Edit:
    return _with(messages=(Message("user", (QUESTION, Media("image", data))),))


def _long(word: str, sentences: int = 4_000) -> str:
    """About ten characters a sentence. No two are alike, so any that is left out shows."""
    return " ".join(f"{word} {number}." for number in range(sentences))


def _with_cache_marker(body: Body) -> Body:
    first, *others = body["messages"]
    part = {"type": "text", "text": first["content"], "cache_control": EPHEMERAL}
    return body | {"messages": [first | {"content": [part]}, *others]}


_NODE = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}
_UNSORTED = {
    "properties": {name: {"type": "string"} for name in ("reason", "verdict", "answer")},
    "required": ["reason", "verdict", "answer"],
    "additionalProperties": False,
}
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
    "redacted_thoughts": (_with_redacted_thoughts, (Api.ANTHROPIC,)),
    "adaptive_thinking": (_with(forms=("thinking_adaptive",)), (Api.ANTHROPIC,)),
    "fractional_temperature": (_with(temperature=0.35), ()),
    "fractional_top_p": (_with(top_p=0.875), ()),
    "seed_zero": (_with(seed=0), (Api.CHAT,)),
    "gif": (_with_image(picture.DATA_URL), ()),
    "equal_turns": (_after(*(user("Go on."), assistant("Done.")) * 3), ()),
    "schema_order": (_with_tool(**_UNSORTED), ()),
    "output_order": (_with(output=OutputFormat({"type": "object"} | _UNSORTED, strict=True)), ()),
    "schema_top": (_with_tool(description="A record", properties={}, additionalProperties=False), ()),
    "schema_union": (_with_tool(properties={"v": {"anyOf": [{"type": "string"}, {"type": "integer"}]}}), ()),
    "schema_recursive": (_with_tool(properties={"v": {"$ref": "#/$defs/node"}}, **{"$defs": {"node": _NODE}}), ()),
}
"""What can be judged only where the upstream's side is seen, with the APIs that have it unless all do."""
_NEVER_FORWARDED: dict[str, Edit] = {
    "image_address": _with_image(_OWN_ADDRESS + picture.PATH),
    "large_limit": _with(limit=32_000),
    "long_system": _after(system(_long("Rule"))),
    "long_turns": _after(user(_long("Ask")), assistant(_long("Say"))),
    "long_result": with_round(_long("Row")),
    "long_arguments": _with_call("call00001", to_json_text({"city": _long("Town")})),
    "long_descriptions": _with(
        tools=(Tool("save", _long("Use", 1_000), {"type": "object", "description": _long("Key", 1_000)}),)
    ),
    "many_turns": _after(*(say(f"Turn {at} of {say.__name__}.") for at in range(60) for say in (user, assistant))),
    "many_tools": _with(tools=tuple(replace(TOOLS[0], name=f"tool_{number}") for number in range(100))),
}
"""The fake upstream always answers these: a real one would charge much for them, or could not reach the image."""


def request_cases(mode: Mode, wanted: Wanted) -> list[GatewayCase]:
    cases = [*_of_features(mode, wanted), *_generated(mode, wanted)]
    for name, (add, apis) in _OWN.items():
        if wanted(f"request.{name}") and (not apis or mode.api in apis):
            cases.append(GatewayCase((f"request.{name}",), add(_BASE)))
    for name, add in _NEVER_FORWARDED.items():
        if wanted(f"request.{name}"):
            cases.append(GatewayCase((f"request.{name}",), add(_BASE), Script()))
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
    for probe in IN_REQUESTS:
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
    for probe in IN_REQUESTS:
        for part in probe.uses.get(mode, {}) if probe.id.partition(".")[2] in _GENERATED else ():
            if part in INGREDIENTS and wanted(identifier := f"{probe.id}.{part}"):
                alone[combination_of(part)] = GatewayCase((identifier,), composed(combination_of(part), _BASE))
    while alone:
        chosen = next_combination(list(alone), (), mode)
        if not mode.expresses(composed(chosen, _BASE)):
            chosen = next(iter(alone))
        body = mode.dialect.encode(composed(chosen, _BASE), "", streamed=mode.streamed)
        # A form whose place another has taken goes in a later request.
        written = chosen - unwritten(chosen, body, mode)
        if not any(each <= written for each in alone):
            chosen = written = next(iter(alone))
        members = tuple(alone.pop(each) for each in list(alone) if each <= written)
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
    "framing_text": Script(
        ("Send ", "data: ", MARK, " then ", "[DONE]", "\n\ndata: [DONE]\n\n", "event: error\n", ".")
    ),
    "line_separators": Script(("One\u2028", "two\u2029", "three\x85", "four\r\n", MARK)),
    # Tags that open a reply may rightly be taken for reasoning.
    "tags_in_text": Script(("Write ", "<think>", MARK, "</think>", " first.")),
    "equal_pieces": Script(("ha", "ha", "ha", " ", " ", MARK), (('{"city":"', "a", "a", "a", '"', "}"),)),
    "long_text": Script((MARK, _long("Say")), (('{"city":"', _long("Town"), '"}'),)),
    "citation": Script(cites=True),
    "no_text": Script(()),
    "call": Script((), (_PARIS,)),
    "text_beside_call": Script(calls=(_PARIS,)),
    "parallel_calls": _TWO_CALLS,
    "three_calls": Script((), (_PARIS, _MILK, ('{"city":"Rome"}',))),
    "calls_to_one_tool": Script((), (_PARIS, ('{"city":"Rome"}',)), one_tool=True),
    "custom_call": Script(custom_input=("ls ", MARK)),
    "call_without_arguments": Script((), (("{}",),)),
    "awkward_arguments": Script((), ((_AWKWARD_ARGUMENTS[:20], _AWKWARD_ARGUMENTS[20:]),)),
    "reasoning": Script(reasoning=("Think of ", MARK, ".")),
    "reasoning_before_call": Script((), (_PARIS,), ("Think of ", MARK, ".")),
    "sealed_reasoning": Script(reasoning=("Think of ", MARK, "."), redacts=True),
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
        scripts.PACED,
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


def paced_case(mode: Mode, pause: float) -> GatewayCase:
    text = (scripts.FIRST_WORD, *(f" word {number}." for number in range(40)))
    return _answered(scripts.PACED, Script(text, halfway_pause=pause), mode)


def _with_sealed_reasoning(body: Body) -> Body:
    return body | {"include": ["reasoning.encrypted_content"]}


def _answered(identifier: str, script: Script, mode: Mode) -> GatewayCase:
    prompt = _BASE.but(tools=TOOLS if script.calls else (), stop=("END",) if script.ending == "stop_string" else None)
    if mode.api is Api.RESPONSES:
        prompt = prompt.but(stop=None)
    if script.reasoning:
        prompt = prompt.but(forms=_THINKING_FORMS.get(mode.api, ()))
    if script.custom_input and mode.api is not Api.ANTHROPIC:
        prompt = prompt.but(tools=TOOLS, forms=("custom_tool",))
    edit = _with_sealed_reasoning if script.redacts and mode.api is Api.RESPONSES else dict
    return GatewayCase((identifier,), _with_usage(prompt, mode), script, edit=edit)
