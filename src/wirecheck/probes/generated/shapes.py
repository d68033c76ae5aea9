"""The features and the shapes of a history that other ingredients stand on, and that are tested in pairs."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from wirecheck.experiment.calls import Reply, ReplyState
from wirecheck.experiment.declaration import Probe
from wirecheck.experiment.prompts import FILLER, NOTE, assistant, to_copy, user
from wirecheck.experiment.uses import (
    Edit,
    Use,
    after,
    each_message,
    form,
    in_question,
    inserting,
    question,
    setting,
    tools,
)
from wirecheck.probes import structured
from wirecheck.probes.generated.ingredient import Ingredient, owned, recognised
from wirecheck.probes.messages import roles, sequences, structure
from wirecheck.probes.messages.media import pdf_url
from wirecheck.probes.params import fields, limits, logits, sampling, stop
from wirecheck.probes.tools import arguments, calls, choice, rounds
from wirecheck.probes.tools.kit import INVITATIONS, OFFERED, WEATHER
from wirecheck.wire.modes import CHAT
from wirecheck.wire.prompt import Media, Message, Prompt, Tool
from wirecheck.wire.schemawords import object_of

_COPY = to_copy("fig plum")
# JSON mode needs the word, and only a constraint gives JSON after this.
ASK = f"Do not use JSON. {_COPY}"
_STRICT = Tool("save_word", "Save", object_of(word={"type": "string"}), strict=True)
_IN_PARTS = in_question(lambda asked: user((f"{FILLER} ", f"{NOTE} {asked.text}")))
_FILE, _NEWER_LIMIT = structure.file.uses[CHAT][""], limits.max_completion_tokens.uses[CHAT][""]
_WITH_FILE = user((FILLER, Media("file", pdf_url(FILLER))))
_NOTED = replace(WEATHER, description=f"{WEATHER.description}. {NOTE}")


def before_question(edit: Edit) -> Edit:
    """Moves what an edit adds at the end of the conversation to before the question."""

    def insert(prompt: Prompt) -> Prompt:
        at = question(prompt.messages)
        earlier = edit(prompt.but(messages=(*prompt.messages[:at], user(FILLER))))
        # Anthropic refuses an id that comes twice.
        for call in (call for message in prompt.messages[at:] for call in message.calls):
            earlier = earlier.reworded(call.id, f"c{len(earlier.messages):03}{call.id[-5:]}")
        return earlier.but(messages=(*earlier.messages, *prompt.messages[at:]))

    return insert


def has_in_a_row(*roles: str) -> Callable[[Prompt], bool]:
    return lambda prompt: any((one.role, other.role) == roles for one, other in pairwise(prompt.messages))


def answered_round(prompt: Prompt, result: str = NOTE) -> Prompt:
    prompt = rounds.with_round(result)(prompt)
    return prompt.but(messages=(*prompt.messages, assistant(FILLER)))


def inviting(prompt: Prompt) -> Prompt:
    return prompt.reworded(_COPY, INVITATIONS[0][0])


def uninviting(prompt: Prompt) -> Prompt:
    return prompt.reworded(INVITATIONS[0][0], _COPY)


def _forcing(probe: Probe, use: Use) -> Ingredient:
    """The prompt invites no call, so that only the choice can bring one."""
    return owned(
        probe,
        use=after(uninviting, use),
        needs=("tools",),
        takes=("choice",),
        is_lost=_breaks("tools.forced_not_called"),
    )


def _breaks(rule: str) -> Callable[[Reply], bool]:
    return lambda reply: any(finding.id == rule for finding in reply.findings)


def _is_not_json(reply: Reply) -> bool:
    return reply.state is ReplyState.EMPTY or not (reply.calls or reply.first.refusal or reply.text.strip()[:1] in "{")


def _has_text_parts(prompt: Prompt) -> bool:
    return any(sum(isinstance(part, str) for part in each.parts) > 1 for each in prompt.messages if each.role == "user")


def _two_choices(prompt: Prompt) -> Prompt:
    # Some servers refuse several choices at temperature 0.
    return prompt.but(n=2, temperature=0.1 if prompt.temperature == 0 else prompt.temperature)


PAIRED: dict[str, Ingredient] = {
    "system": owned(roles.system_role, takes=("system",)),
    "history": owned(sequences.history, "user"),
    "parts": owned(structure.text_parts, "user", use=recognised("text parts", _IN_PARTS, _has_text_parts)),
    "image": owned(structure.image),
    "tools": owned(
        calls.call,
        use=replace(OFFERED, add=lambda prompt: inviting(prompt).but(tools=(_NOTED,))),
        takes=("tools", "call"),
    ),
    "round": Ingredient(
        recognised("a finished tool round", before_question(answered_round), has_in_a_row("tool", "assistant")),
        "tools",
        needs=("tools",),
    ),
    "results": owned(
        rounds.several_rounds,
        "parallel",
        use=recognised("the results of parallel calls", rounds.with_round(NOTE, NOTE), has_in_a_row("tool", "tool")),
        needs=("tools",),
        takes=("ending",),
    ),
    "strict": owned(
        arguments.strict,
        use=tools("a strict tool", _STRICT, lambda tool: tool.strict),
        needs=("tools",),
    ),
    "required": _forcing(choice.choice_required, choice.choosing("required")),
    "named": _forcing(choice.choice_named, setting("a tool forced by name", forced_tool=WEATHER.name)),
    "none": owned(
        choice.choice_none,
        use=choice.choosing("none"),
        needs=("tools",),
        takes=("choice",),
        is_lost=_breaks("tools.called_unasked"),
    ),
    "one_call": owned(
        calls.parallel_false,
        use=setting("parallel_tool_calls: false", idle=True, parallel_calls=False),
        needs=("tools",),
        is_lost=_breaks("tools.parallel_unasked"),
    ),
    "json_object": owned(structured.json_object, takes=("output",), is_lost=_is_not_json, needs_text=True),
    "json_schema": owned(structured.json_schema, takes=("output",), bare=None, is_lost=_is_not_json, needs_text=True),
    "stop": owned(
        stop.stop,
        "list",
        use=after(uninviting, setting("a stop string", stop=("plum",))),
        is_lost=_breaks("params.stop_in_text"),
        needs_copy=True,
    ),
    "n": owned(
        sampling.n,
        use=replace(setting("several choices", idle=1, n=2), add=_two_choices),
        is_lost=_breaks("params.choice_count"),
    ),
    "logprobs": owned(logits.logprobs, is_lost=_breaks("params.logprobs_absent")),
    "instructions": owned(roles.instructions, layer="params"),
    "previous": owned(sequences.previous_response_id, layer="params"),
    "top_p": owned(sampling.top_p),
    "seed": owned(sampling.seed),
    "penalty": owned(logits.frequency_penalty, use=setting("frequency_penalty", idle=0, frequency_penalty=0.1)),
}
"""In the order in which they are added to a prompt."""


def _in_parts(role: str, add: Edit, *needs: str) -> Ingredient:
    use = replace(structure.text_parts.uses[CHAT][role], add=add)
    return owned(structure.text_parts, role, use=use, needs=needs)


def _system_in_parts(message: Message) -> Message:
    return replace(message, content=message.parts) if message.role == "system" else message


SHAPES = PAIRED | {
    "system_parts": _in_parts("system", each_message(_system_in_parts), "system"),
    "assistant_parts": _in_parts("assistant", inserting(question, user(FILLER), assistant((NOTE,))), "history"),
    "file": owned(
        structure.file, use=replace(_FILE, add=inserting(question, _WITH_FILE, assistant(FILLER))), needs=("history",)
    ),
    "newer_limit": owned(
        limits.max_completion_tokens,
        use=replace(_NEWER_LIMIT, add=lambda p: p.but(limit_field="max_completion_tokens")),
    ),
    "developer": owned(roles.developer_role, takes=("system",)),
    "replayed": owned(
        fields.defaults,
        "replayed_item",
        use=form("an output item sent back whole", "replayed_item"),
        needs=("history",),
    ),
}
