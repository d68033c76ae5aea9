"""The first requests in a mode: they find a form of request that this server answers, and how its model thinks."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

from wirecheck.experiment.calls import HEADROOMS, Reply
from wirecheck.experiment.context import Calibration, Thinking
from wirecheck.experiment.trial import SHORT, Trial
from wirecheck.probes.params.limits import overran
from wirecheck.probes.responses import TYPED_MESSAGES

_MOST_FORMS = 6
# Some servers answer 500 to a field that they do not know.
_MAY_BE_ABOUT_A_FIELD = (200, 400, 422, 500)
_NEARLY_GREEDY = 0.01
_HIGHER_LIMITS = (32, 64, 128, 256, 512, 1024)
_LEAST_THINKING = 32
"""A total that is wrong by less than this is a slip of the count."""


async def calibrate(trial: Trial, hint: Calibration | None) -> tuple[Reply, Reply]:
    """Set the mode's calibration, starting from what worked in another. Returns the replies to the cheapest request
    and to the baseline, which are unusable if no form was answered."""
    forms = _forms(trial, hint or Calibration())
    first = reply = await _try(trial, forms.pop(0))
    for _ in range(_MOST_FORMS - 1):
        if not (forms and (error := reply.reading.error) and reply.status in _MAY_BE_ABOUT_A_FIELD):
            break
        # Those first that leave out the field which the refusal names.
        forms.sort(
            key=lambda form: (
                form.limit_field is None or form.least_limit == _HIGHER_LIMITS[-1],
                error.param == form.limit_field or (error.param == "temperature" and form.takes_temperature),
            )
        )
        reply = await _try(trial, forms.pop(0))
    if reply.status in (400, 422) and TYPED_MESSAGES in trial.mode.dialect.forms:
        plainest = _forms(trial, hint or Calibration())[0]
        reply = await _try(trial, replace(plainest, forms=(TYPED_MESSAGES,)))
    if reply.failure:
        trial.context.calibrations[trial.mode] = _forms(trial, hint or Calibration())[0]
        return first, first
    if not trial.calibration.limit_field:
        reply = await _with_higher_limit(trial, reply)
    elif trial.calibration.least_limit == _HIGHER_LIMITS[-1] and not hint:
        reply = await _with_lower_limit(trial, reply)
    if not (trial.calibration.takes_temperature or (hint and not hint.takes_temperature)):
        reply = await _prefer(trial, replace(trial.calibration, takes_temperature=True, coldest=_NEARLY_GREEDY), reply)
    if reply.reading.streamed and not trial.mode.streamed:
        reply = await _prefer(trial, replace(trial.calibration, streams_unasked=True, forms=("stream_false",)), reply)
    for name in trial.mode.dialect.limit_fields:
        if name != trial.calibration.limit_field and overran(reply, short := trial.calibration.short):
            other = replace(trial.calibration, limit_field=name)
            reply = await _prefer(trial, other, reply, lambda tried: not overran(tried, short))
    return reply, await _with_room_to_think(trial, reply)


async def first_try(trial: Trial, hint: Calibration | None) -> Reply:
    """The request with which calibration begins."""
    return await _try(trial, _forms(trial, hint or Calibration())[0])


def _forms(trial: Trial, hint: Calibration) -> list[Calibration]:
    """The likeliest first. A request without a limit comes last, since a model may never stop."""
    dialect = trial.mode.dialect
    fields = sorted(dialect.limit_fields, key=lambda name: name != hint.limit_field)
    usage_forms = dict.fromkeys([dialect.usage_forms, ()] if trial.mode.streamed else [()])
    least = hint.short if hint.short > SHORT else None
    # Where the API demands a limit, a high one stands in for none.
    last = ([None], least) if trial.mode.expresses(trial.baseline.but(limit=None)) else (fields, _HIGHER_LIMITS[-1])
    return [
        Calibration(field, temperature, forms=forms, coldest=hint.coldest, least_limit=limit)
        for names, limit in ((fields, least), last)
        for temperature, field, forms in product(dict.fromkeys([hint.takes_temperature, False]), names, usage_forms)
    ]


async def _with_higher_limit(trial: Trial, unlimited: Reply) -> Reply:
    """It may have been the size of the limit that was refused, and not its name."""
    for name in trial.mode.dialect.limit_fields:
        roomy = replace(trial.calibration, limit_field=name, least_limit=_HIGHER_LIMITS[-1])
        if (reply := await _prefer(trial, roomy, unlimited)) is not unlimited:
            return await _with_lower_limit(trial, reply)
    return unlimited


async def _with_lower_limit(trial: Trial, roomy: Reply) -> Reply:
    for limit in _HIGHER_LIMITS[:-1]:
        if (lower := await _prefer(trial, replace(trial.calibration, least_limit=limit), roomy)) is not roomy:
            return lower
    return roomy


async def _with_room_to_think(trial: Trial, short: Reply) -> Reply:
    """A limit that bounds the thinking too must be raised, for an answer to come."""
    reply, limit = short, trial.calibration.short
    shows_thinking = bool(short.thought or short.usage.reasoning_tokens)
    if (short.ran_out and not short.text) or (shows_thinking and short.thinking_tokens <= limit + 1):
        trial.context.calibrations[trial.mode] = replace(trial.calibration, headroom=HEADROOMS[0])
        if (reply := await trial.ask(trial.baseline)).failure:
            trial.context.calibrations[trial.mode], reply = replace(trial.calibration, headroom=0), short
    thinking = _thinking_in(reply, was_starved=reply is not short)
    tokens = (reply.thinking_tokens or max(0, reply.billed_output - len(reply.text) // 4)) if thinking else 0
    headroom = trial.calibration.headroom
    if headroom:
        headroom = HEADROOMS[1] if tokens > HEADROOMS[0] * 3 // 4 else HEADROOMS[0]
    trial.context.calibrations[trial.mode] = replace(
        trial.calibration, thinking=thinking, thinking_tokens=tokens, headroom=headroom
    )
    return reply


def _thinking_in(reply: Reply, *, was_starved: bool) -> Thinking | None:
    if reply.thought:
        return Thinking.IN_TEXT if reply.first.thinks_in_text else Thinking.SHOWN
    if reply.usage.reasoning_tokens:
        return Thinking.COUNTED
    if reply.thinking_tokens > (0 if was_starved else _LEAST_THINKING + (reply.usage.input_tokens or 0)):
        return Thinking.IN_TOTAL
    return Thinking.HIDDEN if was_starved else None


async def _prefer(
    trial: Trial, form: Calibration, so_far: Reply, is_better: Callable[[Reply], bool] = lambda _: True
) -> Reply:
    """Take up another form of request if it works; otherwise stay with the present one and its reply."""
    before, reply = trial.calibration, await _try(trial, form)
    if reply.failure or not is_better(reply):
        trial.context.calibrations[trial.mode] = before
        return so_far
    return reply


async def _try(trial: Trial, form: Calibration) -> Reply:
    trial.context.calibrations[trial.mode] = form
    return await trial.ask(replace(trial.call(trial.short_baseline), allow_empty_output=True))
