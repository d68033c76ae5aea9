"""Tells a model's answer from the thinking that came before it, wherever a server puts that."""

import re
from dataclasses import replace

from wirecheck.wire.answer import Candidate
from wirecheck.wire.jsontext import as_str

_IN_TAGS = re.compile(
    r"\s*(?:<(think|thinking|thought|seed:think)>(.*?)(?:</\1>\s*|\Z)|\[THINK\](.*?)(?:\[/THINK\]\s*|\Z))", re.DOTALL
)
# A server may add an entry for the end of the turn, and for the tags around the thinking.
_SPARE_LETTERS = 12


def answer_apart(candidate: Candidate) -> Candidate:
    """With the text and the logprobs of the answer alone."""
    if found := _IN_TAGS.match(candidate.text):
        text, reasoning = candidate.text[found.end() :], candidate.reasoning + (found[2] or found[3] or "")
        candidate = replace(candidate, text=text, reasoning=reasoning, thinks_in_text=True)
    if not (candidate.reasoning and candidate.logprobs):
        return candidate
    letters = [_letters(as_str(entry.get("token"))) for entry in candidate.logprobs]
    if not "".join(letters).removeprefix("think").startswith("".join(map(_letters, candidate.reasoning[:20]))):
        return candidate
    if sum(map(len, letters)) <= len(_letters(candidate.text)) + min(
        _SPARE_LETTERS, len(_letters(candidate.reasoning)) - 1
    ):
        return candidate
    answer_at = "".join(letters).rfind(_letters(candidate.text))
    passed = first = 0
    while first < len(letters) and (answer_at < 0 or passed < answer_at):
        passed, first = passed + len(letters[first]), first + 1
    return replace(candidate, logprobs=candidate.logprobs[first:], scores_thinking=True)


def without_thinking(text: str) -> str:
    return text[found.end() :] if (found := _IN_TAGS.match(text)) else text


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))
