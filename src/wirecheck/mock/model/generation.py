"""Runs a job: reasoning, then tool calls or text, within the limit."""

import codecs
from collections.abc import Iterable
from random import Random
from string import ascii_letters, digits

from wirecheck.mock.model import words
from wirecheck.mock.model.calling import plan_calls
from wirecheck.mock.model.cues import Cues, read_cues
from wirecheck.mock.model.job import (
    Job,
    JobChoice,
    JobOutcome,
    JobTool,
    JobToolCall,
    Sampled,
    TextPiece,
)
from wirecheck.mock.model.logits import TextPlan, advance, next_logits, scripted
from wirecheck.mock.model.sampler import Sampler
from wirecheck.mock.model.skills import last_request, plan_text, recall, remark_in
from wirecheck.mock.model.template import digest
from wirecheck.mock.model.tokenizer import END, bytes_of, encode
from wirecheck.mock.model.values import Unsatisfiable, Writer, field_names
from wirecheck.wire.jsontext import to_json_text

_FULL_CHOICES = 4
"""All choices share this many output limits, so that a request with a large `n` cannot hold the server up."""

_STOCK_OPENING = 12
_DRAWS_IN_A_THOUGHT = 12

_Decoder = codecs.getincrementaldecoder("utf-8")


def generate(job: Job, prompt: list[int], random: Random) -> JobOutcome:
    state = digest(prompt) ^ job.weights
    window, most = job.limits
    limit = min(job.limit or most, window - len(prompt), _FULL_CHOICES * most // job.n)
    seed = random.getrandbits(64) if job.sampling.seed is None else job.sampling.seed
    calls = plan_calls(job, state)
    remark = remark_in(last_request(job.turns)) if calls and not job.weak else None
    plan = scripted(remark.text if remark else "") if calls else _plan(job, state)
    outcome = JobOutcome(prompt_tokens=len(prompt))
    for index in range(job.n):
        choice = JobChoice()
        if length := min(job.reasoning_tokens, limit):
            thinker = Sampler(job.sampling, Random(digest((seed, index, state, "thought"))), random)
            choice.reasoning = _reasoning(length, state, thinker)
        choice.tokens = len(choice.reasoning)
        sampler = Sampler(job.sampling, Random(digest((seed, index, state))), random)
        if calls and remark and remark.follows:
            _write_calls(choice, calls, limit, random)
            choice.text_follows = True
        if remark or not calls:
            _write_text(choice, plan, sampler, state, limit, job.stop)
        if calls and not (choice.text_follows or choice.stopped_by):
            _write_calls(choice, calls, limit, random)
        outcome.choices.append(choice)
        outcome.completion_tokens += choice.tokens
        outcome.reasoning_tokens += len(choice.reasoning)
    return outcome


def random_id(random: Random, length: int) -> str:
    return "".join(random.choices(ascii_letters + digits, k=length))


def fragments(tokens: Iterable[int]) -> list[str]:
    """The text of each token, with the bytes of one character kept together."""
    decoder = _Decoder("replace")
    return [text for token in tokens if (text := decoder.decode(bytes_of(token)))]


def _plan(job: Job, state: int) -> TextPlan:
    if job.schema is None:
        return plan_text(job, state)
    cues = Cues() if job.weak else read_cues(last_request(job.turns), field_names(job.schema))
    if not job.weak and (answer := recall(job.turns)):
        cues.strings.insert(0, answer)
    schema = {"required": ["answer"]} if job.schema == {"type": "object"} else job.schema
    try:
        return scripted(to_json_text(Writer(schema, cues, state).write()), binding=True)
    except Unsatisfiable:
        return scripted("{}", binding=True)


def _reasoning(length: int, state: int, sampler: Sampler) -> list[str]:
    """The opening depends on the prompt alone, and the rest on a few sampled tokens too: sampling all would be slow."""
    thought = Random(state).choices(words.STORY, k=min(length, _STOCK_OPENING))
    if length > _STOCK_OPENING:
        plan = TextPlan(length=length + _DRAWS_IN_A_THOUGHT)
        for step in range(_DRAWS_IN_A_THOUGHT):
            state = advance(state, sampler.sample(next_logits(plan, state, step), binding=True).token)
        thought += Random(state).choices(words.STORY, k=length - _STOCK_OPENING)
    return [f" {word}" for word in thought]


def _write_calls(choice: JobChoice, calls: list[tuple[JobTool, str]], limit: int, random: Random) -> None:
    for tool, arguments in calls:
        opening, tokens = 1 + len(encode(tool.name)), encode(arguments)
        room = limit - choice.tokens - opening
        if room >= 0:
            identifier = f"call_{random_id(random, 24)}"
            choice.calls.append(
                JobToolCall(identifier, tool.name, fragments(tokens[:room]), tool.custom, tool.namespace, tool.built_in)
            )
        if room < len(tokens):
            choice.tokens, choice.cut = limit, True
            return
        choice.tokens += opening + len(tokens)


def _write_text(choice: JobChoice, plan: TextPlan, sampler: Sampler, state: int, limit: int, stops: list[str]) -> None:
    decoder, text = _Decoder("replace"), ""
    waiting: list[Sampled] = []
    while choice.tokens < limit:
        sampled = sampler.sample(next_logits(plan, state, len(choice.sampled)), binding=plan.binding)
        if sampled.token == END:
            return
        state = advance(state, sampled.token)
        choice.tokens += 1
        choice.sampled.append(sampled)
        waiting.append(sampled)
        if not (new := decoder.decode(bytes_of(sampled.token))):
            continue
        choice.pieces.append(TextPiece(new, tuple(waiting)))
        waiting.clear()
        text += new
        found = [(text.find(stop, max(0, len(text) - len(new) - len(stop))), stop) for stop in stops if stop]
        if matches := [match for match in found if match[0] >= 0]:
            position, choice.stopped_by = min(matches)
            _drop_tail(choice.pieces, len(text) - position)
            return
    choice.cut = True


def _drop_tail(pieces: list[TextPiece], length: int) -> None:
    while length > 0:
        last = pieces.pop()
        if len(last.text) > length:
            pieces.append(last._replace(text=last.text[:-length]))
        length -= len(last.text)
