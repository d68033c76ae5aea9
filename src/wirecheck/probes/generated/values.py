"""One list of awkward values, and each way in which a value goes to the model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from wirecheck.experiment.prompts import NOTE
from wirecheck.experiment.uses import question
from wirecheck.probes.generated.ingredient import Ingredient, recognised
from wirecheck.wire.jsontext import as_dict, to_json_text
from wirecheck.wire.prompt import Message, Prompt
from wirecheck.wire.toolcalls import tool_call


class Value(NamedTuple):
    what: str
    start: str
    end: str = ""
    """A server that takes the two for markup drops what stands between them."""
    in_enum: bool = True
    """OpenAI allows no escapes in a strict enum, and a quote there crashes llama-cpp-python 0.3.16."""
    is_counted: bool = False
    """Filters remove such text whole, so the count must show that it arrived."""


VALUES = {
    "spaces": Value("spaces at the ends", "  k  "),
    "line_breaks": Value("line breaks at the ends", "\nk\n", in_enum=False),
    "escapes": Value("a backslash and a tab", "\\n\tk", in_enum=False),
    "astral": Value("a character beyond 16 bits", "🦜", is_counted=True),
    "digits": Value("a string of digits", "007"),
    "think_tags": Value("think tags", "<think>", "</think>"),
    "call_tags": Value("tool call tags", "<tool_call>", "</tool_call>"),
    "braces": Value("a template's braces", "{{", "}}"),
    "control_token": Value("the text of a control token", "<|endoftext|>", is_counted=True),
    "empty": Value("an empty string", ""),
}
# Each word is one token in any large vocabulary, so that three such texts fit a small window.
_LONG_WORDS = "remember everything different because tomorrow morning something through country "
_LONG = Value("4,000 characters", f"{_LONG_WORDS * 50}. ", ".")


class _Channel(NamedTuple):
    what: str
    layer: str
    needs: tuple[str, ...]
    is_it: Callable[[Message], object]


_CHANNELS = {
    "user": _Channel("a user message", "messages", (), lambda message: message.role == "user"),
    "system": _Channel("a system message", "messages", ("system",), lambda message: message.role == "system"),
    "result": _Channel("a tool's result", "tools", ("round",), lambda message: message.role == "tool"),
    "arguments": _Channel("the arguments of an earlier call", "tools", ("round",), lambda message: message.calls),
}


def _starting_with(message: Message, text: str) -> Message:
    if message.calls:
        call, *others = message.calls
        arguments = as_dict(call.parsed)
        return replace(
            message,
            calls=(
                tool_call(call.id, call.name, to_json_text(arguments | {"city": text + arguments["city"]})),
                *others,
            ),
        )
    content = (text, *message.content) if isinstance(message.content, tuple) else text + message.text
    return replace(message, content=content)


def _texts(message: Message) -> list[str]:
    return [str(value) for call in message.calls for value in as_dict(call.parsed).values()] or [message.text]


def _sent(value: Value, channel: _Channel) -> Ingredient:
    text = f"{value.start}{NOTE}{value.end}" if value.end else value.start

    def add(text: str, prompt: Prompt) -> Prompt:
        conversation = [*prompt.messages]
        first = next(at for at, message in enumerate(conversation) if channel.is_it(message))
        at = question(prompt.messages) if conversation[first].role == "user" else first
        conversation[at] = _starting_with(conversation[at], text)
        return prompt.but(messages=tuple(conversation))

    def is_in(prompt: Prompt) -> bool:
        return any(value.start in each for m in prompt.messages if channel.is_it(m) for each in _texts(m))

    use = recognised(f"{value.what} in {channel.what}", partial(add, text), is_in)
    sent = Ingredient(use, channel.layer, channel.needs, is_long=value is _LONG)
    return replace(sent, counted=text, stand_in=partial(add, "7" * len(text))) if value.is_counted else sent


# In reverse, since each goes before the others and white space must come first. Empty texts are forms, and
# messages.intact has the long user message.
SENT: dict[str, Ingredient] = {
    f"{name}_in_{where}": _sent(value, channel)
    for name, value in reversed((VALUES | {"long": _LONG}).items())
    for where, channel in _CHANNELS.items()
    if value.start and (name, where) != ("long", "user")
}
