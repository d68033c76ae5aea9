"""Rules on the text of an answer: what should not be in it, and what has gone from it."""

import re
from collections.abc import Iterator
from itertools import pairwise

from wirecheck.rules.asked import answers, finished_answers, invites_noise, mentions, stop_strings
from wirecheck.rules.opt_ins import asks_for_raw_text
from wirecheck.rules.rule import ERROR, WARNING, Hit, Scope, declare, examines
from wirecheck.wire.jsontext import as_dict, as_list, as_str
from wirecheck.wire.reading import Reading

MARKUP = declare(
    "endpoint.markup_in_content",
    WARNING,
    "Reasoning or control tokens are in the answer",
    "The text contains `<think>` tags or the chat template's own tokens, which the request never mentions. Users see "
    "them, and parsers of the answer fail on them.",
    "Strip them in the application.",
    "Turn on the model's reasoning parser and drop special tokens.",
    summary="the text contains {text:q}",
    needs="endpoint.chat",
    reads_content=True,
)
GARBLED = declare(
    "endpoint.text_garbled",
    WARNING,
    "The answer holds damaged characters",
    "The text has U+FFFD, half a surrogate pair, or UTF-8 that was read as Latin-1, and the request does not. A weak "
    "model can write such text too, so this rule is not rated as an error.",
    "Check text that is not ASCII before you store it.",
    "Decode the model's bytes once, as UTF-8, and across token boundaries.",
    summary="the text contains {text:q}",
    modes="chat responses anthropic",
    needs="endpoint.chat",
    reads_content=True,
)
STREAM_GARBLED = declare(
    "stream.text_garbled",
    WARNING,
    "The streamed text contains damaged characters",
    "An emoji or a CJK character often spans two tokens. A server that decodes each token alone sends U+FFFD for "
    "each half, and the character is lost.",
    "Ask without streaming.",
    "Buffer the bytes of a character until it is complete.",
    summary="the text contains {text:q}",
    modes="*-stream",
    needs="stream.unicode",
    reads_content=True,
)
TEXT_LOST = declare(
    "endpoint.text_lost",
    WARNING,
    "Tokens were generated, but the answer is empty",
    "The choice ended normally, and the usage counts output tokens other than reasoning. But it has no text, refusal "
    "or call. Usually a parser for tool calls or reasoning dropped the output.",
    "Treat an empty answer as a failure.",
    "Return as text whatever a parser could not use.",
    summary="{tokens:,} output tokens were counted, but the reply is empty",
    modes="chat* anthropic*",
    needs="endpoint.chat",
    reads_content=True,
)
TEXT_REPEATED = declare(
    "stream.text_repeated",
    ERROR,
    "Deltas repeat text that was already sent",
    "Clients append each delta. When every delta contains all the text so far, or comes twice, or the last one holds "
    "the whole answer again, the joined text is wrong.",
    "Do not stream.",
    "Send each character once.",
    summary={
        "cumulative": "each delta contains all the text so far",
        "twice": "each delta comes twice",
        "whole_again": "the last delta contains the whole text again",
    },
    modes="chat-stream",
    needs="stream.basic",
    reads_content=True,
)

_MARKUP = re.compile(
    r"</?(?:think|thinking|thought|seed:think)>|<\|[a-z_]{2,30}\|?>|<[a-z_]{2,30}\|>|<｜[^<>｜]{2,30}｜>"
    r"|<(?:start|end)_of_turn>|<eos>|</s>\s*$|\[/?(?:INST|THINK)\]"
)
# gpt-oss's channels, once a server has removed the control tokens between them.
_BARE_CHANNEL = re.compile(r"assistant(?:final|analysis|commentary)")
_GARBLED = re.compile("[\ufffd\ud800-\udfff]|Ã[\x80-\xbf]|â[€\x80]|ð[Ÿ\x9f]|[ä-é][\x80-\xbf]{2}")
# An end-of-turn token, and the few that open and close an empty channel, are counted but never shown.
_INVISIBLE_TOKENS = 6
_INVISIBLE_AT_ANTHROPIC = 16
_OTHER_ANSWERS = ("modalities", "audio", "image", "images", "videos", "executed_tools")


@examines(Scope.ANSWER)
def stray_text(reading: Reading) -> Iterator[Hit]:
    for path, choice in answers(reading):
        text = choice.text
        found = None if asks_for_raw_text(reading.request) else _MARKUP.search(text) or _BARE_CHANNEL.search(text)
        # A reasoning parser may not have begun where the limit cuts the reply at its opening tag.
        if found and choice.finish_reason == "length" and text.strip() == found[0]:
            continue
        if found and _unprovoked(reading, _bare_tag(found[0])):
            yield MARKUP.hit(path, text=found[0])
        if text.isascii():
            continue
        # A limit may fall inside a character.
        found = _GARBLED.search(text.rstrip("\ufffd") if choice.finish_reason == "length" else text)
        if found and _unprovoked(reading, found[0]):
            around = text[max(0, found.start() - 15) : found.end() + 15]
            yield (STREAM_GARBLED if reading.streamed else GARBLED).hit(path, text=around)


def _bare_tag(markup: str) -> str:
    """The part that an opening tag and its closing tag share."""
    name = markup.strip("</> \n")
    return f"{name}>" if ">" in markup else name


def _unprovoked(reading: Reading, text: str) -> bool:
    return not invites_noise(reading.request) and not mentions(reading.request, text)


@examines(Scope.CHAT, Scope.ANTHROPIC)
def empty_answer(reading: Reading) -> Iterator[Hit]:
    usage, request = reading.usage, reading.request
    invisible = _INVISIBLE_AT_ANTHROPIC if reading.anthropic else _INVISIBLE_TOKENS
    if reading.anthropic and any(block.get("type") != "text" for block in reading.anthropic.content):
        return
    for path, choice in finished_answers(reading):
        if choice.text or choice.reasoning or choice.tool_calls or choice.function_call or usage is None:
            continue
        # A stop string or a forced token can leave nothing to show.
        if _has_other_answer(reading) or request.get("n", 1) != 1 or stop_strings(request) or invites_noise(request):
            continue
        if (visible := (usage.output_tokens or 0) - (usage.reasoning_tokens or 0)) > invisible:
            yield TEXT_LOST.hit(path, tokens=visible)


def _has_other_answer(reading: Reading) -> bool:
    """Sound, pictures and a hosted tool's work are answers too."""
    messages = [as_dict(as_dict(choice).get("message")) for choice in as_list(as_dict(reading.json).get("choices"))]
    messages += (delta for deltas in reading.deltas.values() for _, _, delta in deltas)
    return any(holder.get(name) for holder in (reading.request, *messages) for name in _OTHER_ANSWERS)


@examines(Scope.CHAT_STREAM)
def repeated_text(reading: Reading) -> Iterator[Hit]:
    for index, deltas in reading.deltas.items():
        pieces = [piece for _, _, delta in deltas if (piece := as_str(delta.get("content")))]
        if len(pieces) < 3:
            continue
        path = f"$.choices[{index}].delta.content"
        if len(set(pieces[-1])) > 3 and all(b.startswith(a) for a, b in pairwise(pieces)) and len(set(pieces)) > 2:
            yield TEXT_REPEATED.hit_as("cumulative", path)
        elif pieces[::2] == pieces[1::2] and len(set(pieces)) > 2:
            yield TEXT_REPEATED.hit_as("twice", path)
        elif len(pieces[-1]) > 10 and len(set(pieces)) > 2 and pieces[-1] == "".join(pieces[:-1]):
            yield TEXT_REPEATED.hit_as("whole_again", path)
