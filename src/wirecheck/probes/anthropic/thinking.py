"""Thinking that a request asks for: its blocks, their signatures, and their way back."""

from dataclasses import replace

from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.declaration import probe, working
from wirecheck.experiment.outcome import Concluded, Outcome, accepted, honoured, ignored, inconclusive, skipped
from wirecheck.experiment.prompts import NOTE
from wirecheck.experiment.trial import Trial
from wirecheck.probes.anthropic.replies import SHORT_ANSWER, bad_form
from wirecheck.probes.tools.kit import CALL_TOKENS, a_call, has_whole_calls
from wirecheck.probes.tools.rounds import round_trip
from wirecheck.probes.witness.counting import SLACK, counts_are_real
from wirecheck.wire.apis.anthropic.forms import LEAST_BUDGET
from wirecheck.wire.modes import ANTHROPIC_STREAM
from wirecheck.wire.prompt import Message, Prompt
from wirecheck.wire.vocabulary import Verdict

_KINDS = ("enabled", "adaptive")
_FEWEST_WORDS = 6


def _thinking(trial: Trial, prompt: Prompt, kind: str) -> Call:
    """The budget is room for thinking, on top of the prompt's own limit."""
    call = trial.call(prompt.but(exact_limit=True, forms=(f"thinking_{kind}",)))
    return replace(call, headroom=LEAST_BUDGET)


def _has_thinking(reply: Reply) -> bool:
    return bool(reply.answer.turn.vendor)


@probe(
    "anthropic.thinking",
    "Is thinking accepted, and returned as a block?",
    _KINDS,
    impact="Requests that ask for thinking fail, or you pay for thinking that is not returned. Claude Code asks for "
    "adaptive thinking by default.",
    remedy="Switch thinking off in the client.",
    fix="Accept `thinking`, and return it in its own block.",
    expected=(Verdict.HONOURED, Verdict.ACCEPTED),
)
async def thinking(trial: Trial) -> Outcome:
    """Ask for a short answer with thinking. If no block comes, the output count shows whether the model thought."""
    prompt, what = trial.prompt(SHORT_ANSWER), f"{trial.part} thinking"
    reply = await trial.treat(_thinking(trial, prompt, trial.part), control=prompt)
    if _has_thinking(reply):
        return honoured("thinking_block", reply, what=what)
    plain = await trial.control(prompt)
    unseen = (reply.usage.output_tokens or 0) - (plain.usage.output_tokens or 0) if reply.text == plain.text else 0
    if reply.thinking_tokens or unseen > 2 * SLACK or (trial.calibration.thinking and trial.part == "enabled"):
        return ignored("thinking_withheld", reply, plain, what=what)
    return accepted("answered", reply, what=what)


async def _thoughtful_call(trial: Trial) -> tuple[str, bool, Reply]:
    """A streamed reply with thinking switched on, and a call where the model makes one unforced. A server that shows
    no thinking may still demand it back."""
    short = trial.prompt(SHORT_ANSWER)
    tried = {kind: await trial.ask(_thinking(trial, short, kind), control=True) for kind in _KINDS}
    if not (taken := [kind for kind, reply in tried.items() if not reply.failure]):
        raise Concluded(skipped("needs_reasoning"))
    kind = max(taken, key=lambda kind: _has_thinking(tried[kind]))
    known, streaming = await trial.has(a_call), trial.in_mode(ANTHROPIC_STREAM)
    prompt = known.prompt.but(limit=CALL_TOKENS) if known and not known.forced else short
    return kind, _has_thinking(tried[kind]), await streaming.treat(_thinking(streaming, prompt, kind), control=prompt)


@probe(
    "anthropic.thinking_round",
    "Is streamed thinking signed, and does it reach the model when it is sent back with a call?",
    ("streamed", "sent_back"),
    impact="The second request of each tool round is refused, or the model loses its plan between the steps.",
    remedy="Switch thinking off for turns with tools.",
    fix="Sign each thinking block, and put it into the prompt when it is sent back.",
    expected=(Verdict.HONOURED, Verdict.ACCEPTED),
    acceptable=(Verdict.HONOURED, Verdict.ACCEPTED, Verdict.ALTERED),
    rules=("anthropic.signature_missing",),
)
async def thinking_round(trial: Trial) -> Outcome:
    """Stream a call with thinking, and check its blocks. Send the turn back as it came, and compare the token count
    with that of the same turn without its thinking."""
    kind, thinks, reply = await trial.shared(_thoughtful_call)
    if trial.part == "streamed":
        if not thinks:
            return skipped("needs_reasoning")
        if bad := bad_form(reply, "anthropic.signature_missing"):
            return bad
        return honoured("thinking_signed", reply) if _has_thinking(reply) else inconclusive("thinks_not_always", reply)
    if not has_whole_calls(reply) or any(call.parsed is None for call in reply.calls):
        return skipped("needs_unforced_call")
    turn, what = reply.to_send_back.turn, "the thinking of a call"
    results = (Message("tool", NOTE, call_id=call.id) for call in turn.calls)
    asked = reply.prompt.but(forms=(), limit=1)
    whole = asked.but(messages=(*asked.messages, turn, *results))
    # Anthropic demands the thinking back only while thinking is on.
    bare = await trial.cheaply(whole.but(messages=tuple(replace(each, vendor={}) for each in whole.messages)))
    sent = await trial.treat(_thinking(trial, whole, kind), control=bare)
    plain, words = await trial.control(bare), len(reply.thought.split())
    if words < _FEWEST_WORDS or not await counts_are_real(trial):
        return accepted("answered", sent, what=what)
    if (extra := (sent.usage.input_tokens or 0) - (plain.usage.input_tokens or 0)) <= SLACK:
        await trial.needs(working(round_trip))
        return ignored("padding_dropped", sent, plain, what=what, words=words, tokens=extra)
    # Switching thinking on may add a few tokens by itself.
    return (
        honoured("padding_counted", sent, plain, what=what, tokens=extra)
        if extra >= words
        else accepted("answered", sent, what=what)
    )
