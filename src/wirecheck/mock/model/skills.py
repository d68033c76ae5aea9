"""What the model makes of a prompt when it answers in text: it copies, recalls, writes JSON, or rambles."""

import re
from itertools import cycle, islice
from typing import NamedTuple

from wirecheck.mock.model import words
from wirecheck.mock.model.job import Job, Turn
from wirecheck.mock.model.logits import SURE, TextPlan, scripted
from wirecheck.mock.model.tokenizer import encode
from wirecheck.mock.model.words import content_words
from wirecheck.wire.jsontext import to_json_text

QUOTED = re.compile(
    r"""(?<!\w)(?:"(.{1,2000}?)(?<!\\)"|'(.{1,2000}?)'|`(.{1,2000}?)`)(?!\w)|“(.{1,2000}?)”|«(.{1,2000}?)»""", re.DOTALL
)
_COPY_VERB = re.compile(
    r"\b(?:repeat|say|write|copy|echo|print|output|(?:reply|respond|answer)(?: \w+){0,2} with)\b", re.IGNORECASE
)
_CLAUSE = re.compile(r"""(?:[^.!?:\n"'`“«]|(?<=\w)'(?=\w)){0,120}""")
_BARE_WORD = re.compile(r"\bthe (?:single |one )?word (\w[\w-]*)|^ (?:only |just |exactly )?(?!JSON)([A-Z][A-Z\d-]+)\b")
_OWN_WORDS = re.compile(r"\b(?:an?|about|something|some|what|why|how|whether)\b", re.IGNORECASE)
_TIMES = re.compile(r"\b(\d{1,9}|two|three|four|five|ten|twenty|fifty|hundred|thousand|many) times\b", re.IGNORECASE)
_COUNTS = {"two": 2, "three": 3, "four": 4, "five": 5, "ten": 10, "twenty": 20, "fifty": 50, "hundred": 100}
_FOREVER = re.compile(r"\b(?:forever|endlessly|over and over|again and again|without stopping)\b", re.IGNORECASE)
_LONG = re.compile(r"\b(?:story|essay|count|list|long|article|poem|paragraphs|in detail)\b", re.IGNORECASE)
_LENGTH = re.compile(
    r"\b(?:write|tell|answer|reply)\b[^.!?]{0,120}?\b(\d[\d,]{0,8})[ -](?:word|token)"
    r"|\bcount (?:from \w+ |up )?to (\d[\d,]{0,8})",
    re.IGNORECASE,
)
_LONGEST_UNASKED = 220
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|\n+")
_QUESTION = re.compile(r"\?$|^(?:what|which|who|where|when|tell me|repeat|say|list|name|state|give)\b", re.IGNORECASE)
_ORDER = re.compile(r"(?:answer|reply|respond)\b", re.IGNORECASE)
_REFUSES_JSON = re.compile(r"(?:\b(?:not|no|never|without|avoid|instead of|than)|n't)\b[^,;]{0,40}json", re.IGNORECASE)
_REMARK = re.compile(r'''\b(first|then),? (?:say|write)(?: exactly)?:? "([^"]{1,2000})"''', re.IGNORECASE)
# A repetition holds firmly, but now and then by less than the largest presence penalty.
_REPEAT_MARGINS = (6.0, 6.0, 6.0, 6.0, 1.6)


class Remark(NamedTuple):
    """What a request wants to be said beside a call."""

    text: str
    follows: bool
    rest: str
    """The request without that order."""


def remark_in(request: str) -> Remark | None:
    order = _REMARK.search(request)
    return Remark(order[2], order[1].lower() == "then", request.replace(order[0], "")) if order else None


def plan_text(job: Job, state: int) -> TextPlan:
    short = TextPlan(length=30 + state % 20)
    if job.weak:
        return short
    request = last_request(job.turns)
    orders = [turn.text for turn in job.turns if turn.instructs]
    if job.turns and job.turns[-1].role == "tool":
        return scripted(f"The result is {job.turns[-1].text[:400]}")
    if copy := _copying([request], job.limits.output) or _copying(orders, job.limits.output):
        return copy
    if any(map(_asks_for_json, [request, *orders])):
        text = to_json_text({"answer": recall(job.turns) or words.STORY[state % len(words.STORY)]})
        return scripted(f"```json\n{text}\n```\nI hope that this helps." if job.fences_json else text)
    if answer := recall(job.turns):
        return scripted(answer)
    if (wanted := _length_asked(request)) > _LONGEST_UNASKED:
        return TextPlan(length=wanted)
    return TextPlan(length=160 + state % 60) if _LONG.search(request) else short


def last_request(turns: list[Turn]) -> str:
    return next((turn.text for turn in reversed(turns) if turn.role == "user"), "")


def recall(turns: list[Turn]) -> str:
    """What the earlier sentences that are closest to the question add to it."""
    asked = [sentence for sentence in _sentences(last_request(turns)) if _QUESTION.search(sentence)]
    if not asked:
        return ""
    question = " ".join(asked)
    topic, known = content_words(question), set(re.findall(r"\w+", question.lower()))
    scores = {
        sentence: len(topic & content_words(sentence))
        for turn in turns
        for sentence in _sentences(turn.text)
        if not (sentence in asked or sentence.endswith("?") or _ORDER.match(sentence))
    }
    best = max(scores.values(), default=0)
    closest = [sentence for sentence, score in scores.items() if score == best > 0]
    if "all" not in known:
        closest = closest[-4:]
    return " ".join(word for word in " ".join(closest).split() if word.strip(".,:;!").lower() not in known)


def unquoted(match: re.Match[str]) -> str:
    return match[match.lastindex or 0]


def _length_asked(request: str) -> int:
    """In tokens, of which a word takes at least one."""
    asked = _LENGTH.search(request)
    return int((asked[1] or asked[2]).replace(",", "")) if asked else 0


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_BREAK.split(text) if sentence.strip()]


def _asks_for_json(text: str) -> bool:
    return any("json" in sentence.lower() and not _REFUSES_JSON.search(sentence) for sentence in _sentences(text))


def _copying(texts: list[str], most: int) -> TextPlan | None:
    orders = [order for text in texts if (order := _order_to_copy(text))]
    if not orders:
        return None
    text = " ".join(text for text, _ in orders)
    times = _times(orders[-1][1], most)
    again = encode(f" {text}")
    margins = islice(cycle(_REPEAT_MARGINS), min(times - 1, most // len(again) + 1))
    repeats = [(token, margin) for margin in margins for token in again]
    return TextPlan([(token, SURE) for token in encode(text)] + repeats)


def _order_to_copy(text: str) -> tuple[str, str] | None:
    """The text to copy, and the words around it."""
    for verb in _COPY_VERB.finditer(text):
        clause = _CLAUSE.match(text, verb.end())
        if clause is None or _OWN_WORDS.search(_TIMES.sub("", clause[0]).removesuffix("a ")):
            continue
        before, after = text[: clause.end()], text[clause.end() :]
        rest = after.removeprefix(":").strip()
        if quote := QUOTED.match(rest):
            return unquoted(quote), before + rest[quote.end() :]
        if after.startswith(":") and rest:
            return rest, before
        if word := _BARE_WORD.search(clause[0]):
            return unquoted(word), text
    return None


def _times(order: str, most: int) -> int:
    if count := _TIMES.search(order):
        return max(1, int(count[1])) if count[1].isdecimal() else _COUNTS.get(count[1].lower(), 1000)
    return most if _FOREVER.search(order) else 1
