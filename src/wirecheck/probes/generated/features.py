"""Each generated case as a part of a feature, in the layer of what it varies."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from typing import Any

from wirecheck.experiment.declaration import ACCEPTED, REJECTED, Case, Phase, Probe, feature, outcome_of
from wirecheck.experiment.outcome import Concluded, Outcome, accepted, lacking, skipped
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use
from wirecheck.probes.generated.combinations import (
    INGREDIENTS,
    Combination,
    combination_of,
    composed,
    hardest_first,
    in_order,
    leading,
    pairs_of,
)
from wirecheck.probes.generated.inspection import LOST, flaw, known_faults, prompt_for
from wirecheck.probes.generated.shapes import PAIRED
from wirecheck.probes.generated.survey import Survey
from wirecheck.probes.generated.values import SENT
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.run import ResultId
from wirecheck.wire.vocabulary import Verdict

_SCHEMA_ONLY = "params.schema_only"


def _singles(kind: str, names: Iterable[str]) -> dict[ResultId, Combination]:
    own = (name for name in in_order(names) if INGREDIENTS[name].owner is None and INGREDIENTS[name].proven)
    return {ResultId(f"{INGREDIENTS[name].layer}.{kind}", name): combination_of(name) for name in own}


_FORMS = _singles("forms", INGREDIENTS.keys() - SENT.keys())
_UNPROVEN = {
    ResultId(_SCHEMA_ONLY, name): combination_of(name) for name, each in INGREDIENTS.items() if not each.proven
}
_PAIRS = {
    ResultId(f"{PAIRED[second].layer}.pairs", f"{second}_with_{first}"): combination_of(first, second)
    for first, second in pairs_of(PAIRED)
}
_STAGES = (_FORMS, _singles("values", SENT), _PAIRS, _UNPROVEN)
"""Each is made in every mode before the next, while the server still has its prompts in its cache."""
_CASES = {case: combination for cases in _STAGES for case, combination in cases.items()}
_STAGE_OF = {case.feature: stage for stage, cases in enumerate(_STAGES) for case in cases}
_BY_PART = {case.part: case for case in _CASES}


async def _survey(trial: Trial) -> Survey:
    return Survey(trial)


def _selected(cases: dict[ResultId, Combination], trial: Trial) -> list[Combination]:
    return [cases[case] for case in cases if case._replace(mode=trial.mode.name) in trial.context.selected]


async def _cover(stage: int, trial: Trial) -> Survey:
    survey, cases = await trial.fixture(_survey), _STAGES[stage]
    shared = []
    if cases is _FORMS:
        pairs, forms, unproven = (_selected(each, trial) for each in (_PAIRS, _FORMS, _UNPROVEN))
        # The vendor's own service may refuse an unproven form, which must not end the sharing for the others.
        shared = [[*pairs, *hardest_first(forms + unproven)], [*pairs, *hardest_first(forms)]]
    await survey.cover(_selected(cases, trial), stage, are_pairs=cases is _PAIRS, shared=shared)
    return survey


_COVERED = [partial(_cover, stage) for stage in range(len(_STAGES))]


def _described(combination: Combination) -> str:
    return " and ".join(INGREDIENTS[name].use.what for name in reversed(leading(combination))) or "a plain request"


@cache
def _blamed(cause: Combination, stage: int) -> ResultId | None:
    """The case that reports a cause: itself if it is one, or else the largest and latest case within it.

    The cases of the stages before the one that found it are decided by then, and so come last.
    """
    within = [case for case, own in reversed(_CASES.items()) if own <= cause and {*leading(own)} & {*leading(cause)}]

    def fit(case: ResultId) -> tuple[bool, bool, int]:
        own = _CASES[case]
        return _STAGE_OF[case.feature] >= stage, {*leading(own)} <= {*leading(cause)}, len(own)

    return max(within, key=fit, default=None)


async def _outcome(trial: Trial) -> Outcome:
    case = _BY_PART[trial.part]
    survey, combination = await trial.fixture(_COVERED[_STAGE_OF[case.feature]]), _CASES[case]
    for cause, stage in list(survey.causes.items()):
        if _blamed(cause, stage) == case:
            if cause in survey.explained:
                raise lacking(survey.explained[cause])
            found = await _accusation(trial, cause)
            if cause == combination or found.differs(ACCEPTED):
                return replace(found, cause=found.cause or str(case))
    trial.evidence.clear()
    if combination in survey.unwritable:
        return skipped("form_has_no_place")
    if (within := survey.cause_in(combination)) is None:
        return accepted("answered_in_bundle", reply) if (reply := survey.reply_for(combination)) else survey.ended
    owner = next((INGREDIENTS[name].owner for name in leading(within)), None)
    blamed = _blamed(within, survey.causes[within])
    alone = trial.context.outcomes.get(ResultId(owner[0].id, owner[1], trial.mode.name)) if owner else None
    # A feature's own probe may pass on the code word alone, and leave a cut after that word for the count to show.
    if alone and not blamed and alone.reason == "canary_repeated":
        found = await _accusation(trial, within)
        if found.reason == "notes_dropped":
            return found
    raise lacking(str(blamed or (owner[0].id if owner else "endpoint.chat")))


async def _accusation(trial: Trial, cause: Combination) -> Outcome:
    names, what = leading(cause), _described(cause)
    prompt, control = await prompt_for(trial, cause), await prompt_for(trial, cause - {names[-1]})
    if (found := await flaw(trial, cause, reply := await trial.ask(prompt))) is None:
        return accepted("answered", reply, what=what)
    if reply.reading.error and reply.reading.error.kind is ErrorKind.CONTEXT_LENGTH:
        return skipped("needs_room", reply, words=len(str(prompt).split()), failure=reply.failure)
    try:
        if reply.failure:
            return accepted("answered", await trial.treat(prompt, control=control), what=what)
        found = replace(found, deciding=(*found.deciding, await trial.control(control)))
    except Concluded as failed:
        found = failed.outcome
    if other := await _standing_on(trial, cause, found, prompt, control):
        return lacking(other, reply).outcome
    return replace(found, facts=found.facts | {"case": what}) if found.verdict.decided else found


async def _standing_on(trial: Trial, cause: Combination, found: Outcome, prompt: Prompt, control: Prompt) -> str | None:
    """The feature whose fault this is, where one that the request uses fails in this way by itself."""
    if found.reason == LOST:
        # What the model happens to do alone is no proof that the server made it.
        for name in in_order(cause):
            if owner := INGREDIENTS[name].owner:
                alone = await outcome_of(owner[0], trial, owner[1])
                is_doubtful = name == found.facts["ingredient"] or (alone.verdict.decided and owner[0].layer == "tools")
                if is_doubtful and alone.verdict is not Verdict.HONOURED:
                    return owner[0].id
        return None
    status = found.facts.get("status")
    for other in (each for name in in_order(cause) for each in INGREDIENTS[name].stands_on if trial.mode in each.uses):
        general = await outcome_of(other, trial)
        if (general.verdict, general.facts.get("status")) == (found.verdict, status):
            return other.id
    harmless = {} if status else known_faults(trial, control)
    alike = (
        name.feature
        for name, known in known_faults(trial, prompt).items()
        if (known.verdict, known.facts.get("status")) == (found.verdict, status) and name not in harmless
    )
    return next(alike, None)


def _use(combination: Combination) -> Use:
    uses = [INGREDIENTS[name].use for name in leading(combination)]

    def remove(prompt: Prompt) -> Prompt:
        return uses[-1].remove(prompt) if all(use.is_in(prompt) for use in uses[:-1]) else prompt

    return Use(_described(combination), partial(composed, combination), remove)


def _is_deep(combination: Combination) -> bool:
    """JSON mode beside a named tool would take a request of its own in each mode."""
    is_rare_pair = combination >= {"json_object", "named"}
    return is_rare_pair or any(INGREDIENTS[name].deep for name in combination)


def _declared(identifier: str, title: str, method: str, **terms: Any) -> Probe:
    cases = {
        case.part: Case(_use(combination), _outcome, deep=_is_deep(combination))
        for case, combination in _CASES.items()
        if case.feature == identifier
    }
    terms.setdefault("expected", ACCEPTED)
    declare = feature(identifier, title, cases, phase=Phase.COMBINED, stage=_STAGE_OF[identifier], **terms)
    return replace(declare(_outcome), method=method)


_HOW = (
    "many in one request. Each request must be answered, and the token count must show that each text in it arrived. "
    "A request that fails is reduced until only the cause is left."
)
_forms = partial(
    _declared,
    method=f"Send each form, {_HOW}",
    impact="A client that writes its requests in this form fails or loses that content, though other clients work.",
    remedy="Write the request without the form that the result names.",
    fix="Accept each form that OpenAI accepts, and pass its text on to the model.",
)
_values = partial(
    _declared,
    method=f"Send each value in each place, {_HOW}",
    impact="A request fails when a document or a file contains such text, or the text is cut before it reaches the "
    "model.",
    remedy="Escape or shorten the text that the result names.",
    fix="Treat all content as plain text.",
    acceptable=(),
)
_pairs = partial(
    _declared,
    method=f"Send each pair of features that work alone, {_HOW} Forced calls, output formats, stop, n and logprobs "
    "must also keep their effect.",
    impact="An application that uses both features in one request fails, though each feature works alone.",
    remedy="Use the two in separate requests.",
    fix="Apply each feature whatever else the request holds.",
    acceptable=(),
)

params_forms = _forms("params.forms", "Are settings accepted in each form that OpenAI accepts?")
schema_only = _forms(
    _SCHEMA_ONLY,
    "Is a form that only the schema allows answered, or clearly refused?",
    method=f"Send each form that the vendor was never recorded accepting, {_HOW} A refusal is allowed.",
    fix="Accept the form and pass its text on to the model, or refuse it with 400.",
    expected=ACCEPTED + REJECTED,
    acceptable=ACCEPTED,
)
messages_forms = _forms("messages.forms", "Do messages arrive in each form that OpenAI accepts?")
structured_forms = _forms("structured.forms", "Is an output schema accepted in each form that OpenAI accepts?")
tools_forms = _forms("tools.forms", "Do tools and their rounds arrive in each form that OpenAI accepts?")
messages_values = _values("messages.values", "Does unusual text in a message reach the model?")
tools_values = _values("tools.values", "Does unusual text in a tool round reach the model?")
params_pairs = _pairs("params.pairs", "Does each setting work together with each other feature?")
messages_pairs = _pairs("messages.pairs", "Do the shapes of a conversation work in pairs?")
structured_pairs = _pairs("structured.pairs", "Does an output format work with each shape of history, and with tools?")
tools_pairs = _pairs("tools.pairs", "Do tool features work in pairs, and with each shape of history?")
