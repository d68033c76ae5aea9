"""The first requests in a mode: they find a form of request that this server answers."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.context import Calibration
from wirecheck.experiment.trial import SHORT, Trial
from wirecheck.probes.params.limits import overran

HEADROOMS = (1024, 4096)
_MOST_FORMS = 6
# Some servers answer 500 to a field that they do not know.
_MAY_BE_ABOUT_A_FIELD = (200, 400, 422, 500)


async def calibrate(trial: Trial, hint: Calibration) -> Reply:
    """Set the mode's calibration, starting from what worked in another. Returns the reply to the baseline, which is
    unusable if no form was answered."""
    forms = _forms(trial, hint)
    first = reply = await _try(trial, forms.pop(0))
    for _ in range(_MOST_FORMS - 1):
        if not (forms and (error := reply.reading.error) and reply.status in _MAY_BE_ABOUT_A_FIELD):
            break
        # Those first that leave out the field which the refusal names.
        forms.sort(
            key=lambda form: (
                error.param == form.limit_field or (error.param == "temperature" and form.takes_temperature)
            )
        )
        reply = await _try(trial, forms.pop(0))
    if reply.failure:
        trial.context.calibrations[trial.mode] = _forms(trial, hint)[0]
        return first
    if reply.reading.streamed and not trial.mode.streamed:
        reply = await _prefer(trial, replace(trial.calibration, streams_unasked=True, forms=("stream_false",)), reply)
    for name in trial.mode.dialect.limit_fields:
        if name != trial.calibration.limit_field and overran(reply, SHORT + trial.calibration.headroom):
            other = replace(trial.calibration, limit_field=name)
            reply = await _prefer(trial, other, reply, lambda tried: not overran(tried, SHORT))
    if reply.thought or reply.usage.reasoning_tokens or (reply.ran_out and not reply.text):
        for headroom in HEADROOMS:
            if headroom > trial.calibration.headroom and not (reply.text and trial.calibration.headroom):
                reply = await _prefer(trial, replace(trial.calibration, headroom=headroom), reply)
    return reply


def _forms(trial: Trial, hint: Calibration) -> list[Calibration]:
    """The likeliest first. A request without a limit comes last, since a model may never stop."""
    dialect = trial.mode.dialect
    fields = sorted(dialect.limit_fields, key=lambda name: name != hint.limit_field)
    usage_forms = dict.fromkeys([dialect.usage_forms, ()] if trial.mode.streamed else [()])
    return [
        Calibration(field, temperature, hint.headroom, forms=forms)
        for names in (fields, [None])
        for temperature, field, forms in product(dict.fromkeys([hint.takes_temperature, False]), names, usage_forms)
    ]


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
    return await trial.ask(replace(trial.call(trial.baseline), may_run_dry=True))
