"""Output formats. Each experiment asks for prose, so that only a real constraint gives JSON."""

from collections.abc import Callable
from dataclasses import replace

from pydantic_core import from_json

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import OBSERVES, Confirmation, Phase, Spend, Tier, feature, outcome_of, working
from wirecheck.experiment.outcome import Outcome, altered, broken, honoured, ignored, inconclusive, lacking, skipped
from wirecheck.experiment.prompts import to_copy
from wirecheck.experiment.trial import Trial, prerequisite
from wirecheck.experiment.uses import Use, after, packed
from wirecheck.probes.tools.kit import INVITED, a_call
from wirecheck.probes.witness.counting import gain
from wirecheck.wire.jsontext import parse_json
from wirecheck.wire.prompt import OutputFormat, Prompt
from wirecheck.wire.schema import contradicts_itself, schema_errors
from wirecheck.wire.schemawords import Schema, object_of, without_keyword
from wirecheck.wire.vocabulary import Verdict

PROSE = "Write one plain sentence about a fox."
_TEMPTATION = "Do not use JSON. " + to_copy("the fox sleeps")
# OpenAI refuses json_object unless the prompt has the word.
_PROSE_NOT_JSON = (f"{PROSE} Do not use JSON.", _TEMPTATION)
_LIMITS, _LIMIT_FOR_ALL_KEYWORDS = (24, 96), 200
_EMULATED = 10
"""More input tokens than this mean that the format was written into the prompt."""
_LONGEST_FIT = 60
"""Characters: every schema here is met by a few short values."""
_WORD = {"type": "string", "enum": ["zq7"]}
_BOUND = OutputFormat(object_of(kx=_WORD), strict=True)
_RULES = ("structured.not_json", "structured.strict_violated", "structured.in_reasoning")


def _output(what: str, output: OutputFormat, is_it: Callable[[OutputFormat], object]) -> Use:
    return Use(
        what,
        lambda prompt: prompt.but(output=output),
        lambda prompt: prompt.but(output=None) if prompt.output and is_it(prompt.output) else prompt,
    )


def _fits(reply: Reply) -> bool:
    """Without strict no fit is promised, so an object with the made-up fields will do."""
    output = reply.prompt.output or _BOUND
    schema = dict(output.schema or {})
    try:
        wanted = schema if output.strict else {"type": "object", "required": schema.get("required", [])}
        return not schema_errors(wanted, parse_json(reply.text))
    except ValueError:
        return False


def _is_json_object(reply: Reply, *, cut: bool = True) -> bool:
    """Whole, or a true beginning of one where the limit cut it."""
    try:
        return isinstance(from_json(reply.text.encode(errors="replace"), allow_partial=cut and reply.ran_out), dict)
    except ValueError:
        return False


@feature(
    "structured.json_object",
    "Does JSON mode force JSON?",
    _output("JSON mode", OutputFormat(), lambda output: output.schema is None),
    Confirmation.ANSWER,
    impact="json.loads sometimes fails, because the reply is prose or has a Markdown fence.",
    remedy="Use json_schema if that is honoured; otherwise extract, validate and retry.",
    fix="Constrain the output to one JSON object, or refuse the format with 400.",
    rules=_RULES,
)
async def json_object(trial: Trial) -> Outcome:
    """Ask for prose and no JSON, in JSON mode. The control, without the mode, must give prose."""
    for ask in _PROSE_NOT_JSON:
        reply = await trial.treat(trial.use.add(trial.prompt(ask)))
        if not _is_json_object(reply):
            return await _not_enforced(trial, reply)
        if reply.first.thinks_in_text:
            return broken("json_after_thinking", reply, cause=json_schema.id)
        if not _is_json_object(plain := await trial.control(trial.prompt(ask))):
            return honoured("prose_became_json", reply, plain, text=reply.text.strip())
    return inconclusive("writes_json_anyway", plain)


@feature(
    "structured.json_schema",
    "Is a strict JSON schema enforced?",
    _output("a strict schema", _BOUND, lambda output: output.strict),
    Confirmation.ANSWER,
    impact="Parsed output has wrong or missing fields, or is not JSON at all.",
    remedy="Validate every reply against the schema, and retry on failure.",
    fix="Constrain the output to the schema, or refuse the format with 400.",
    rules=_RULES,
)
async def json_schema(trial: Trial) -> Outcome:
    """Ask for prose, with a schema whose only value is a made-up word.

    Token counts show whether the server only adds the schema to the prompt.
    """
    outcome = await _obeys(trial)
    if outcome.verdict is not Verdict.HONOURED:
        return outcome
    extra, _ = await gain(trial, outcome.deciding[0], trial.prompt(PROSE))
    # A model that has read the schema, as at OpenAI, may just obey. Only a constraint survives an order not to.
    return await _obeys(trial, _TEMPTATION) if (extra or 0) > _EMULATED else outcome


@feature(
    "structured.non_strict",
    "Does a schema without strict shape the reply?",
    _output("a schema without strict", replace(_BOUND, strict=False), lambda o: o.schema is not None and not o.strict),
    Confirmation.ANSWER,
    impact="Clients that leave strict out get prose, or JSON with fields that the model chose.",
    remedy="Set strict: true if structured.json_schema is honoured; otherwise put the schema in the prompt.",
    fix="Apply a schema without `strict` too.",
    rules=_RULES,
)
async def non_strict(trial: Trial) -> Outcome:
    """As for structured.json_schema.

    Without strict, an exact match is not promised, so any object with the made-up field passes.
    """
    return await _obeys(trial)


async def _obeys(trial: Trial, ask: str = PROSE) -> Outcome:
    for limit in _LIMITS:
        reply = await trial.treat(trial.use.add(trial.prompt(ask, limit)))
        if _fits(reply):
            return await _unless_wrapped(trial, reply)
        # A limit leaves an object open. One that is closed and does not fit was made by no constraint.
        is_open = _is_json_object(reply) and not _is_json_object(reply, cut=False)
        if not (reply.ran_out and (is_open or not reply.text.strip())):
            return await _not_enforced(trial, reply)
    if len("".join(reply.text.split())) > _LONGEST_FIT:
        return await _not_enforced(trial, reply)
    return inconclusive("json_unfinished", reply, limit=_LIMITS[-1], text=reply.text)


async def _unless_wrapped(trial: Trial, reply: Reply) -> Outcome:
    """Far more tokens than characters mean that the model wrote a tool call, which the server then unwrapped."""
    if reply.first.thinks_in_text:
        return broken("json_after_thinking", reply, cause=json_schema.id)
    thinks = trial.calibration.thinking or reply.thought or reply.usage.reasoning_tokens
    if not thinks and (reply.usage.output_tokens or 0) > len(reply.first.text) + _EMULATED:
        extra, plain = await gain(trial, reply, reply.prompt.but(output=None))
        if extra is not None and extra > _EMULATED:
            return altered("format_emulated", reply, plain, tokens=extra, text=reply.text)
    return honoured("prose_became_json", reply, text=reply.text.strip())


async def _not_enforced(trial: Trial, reply: Reply) -> Outcome:
    if not reply.text.strip():
        if reply.first.reasoning.lstrip().startswith("{"):
            return broken("json_in_reasoning", reply)
        if reply.calls:
            return altered("json_as_call", reply)
        return inconclusive("ran_out_first", reply) if reply.ran_out else broken("empty_reply", reply)
    extra, plain = await gain(trial, reply, reply.prompt.but(output=None))
    if extra is not None and extra > _EMULATED:
        return altered("format_emulated", reply, plain, tokens=extra, text=reply.text)
    if extra is not None and '{"kx":"zq7"}' in "".join(reply.text.split()):
        return broken("json_among_text", reply, text=reply.text)
    return ignored("format_not_binding", reply, what=trial.use.what, text=reply.text)


def _keyword(keyword: str, name: str, value: Schema, **beside: Schema) -> Use:
    def add(prompt: Prompt) -> Prompt:
        schema = dict((prompt.output and prompt.output.schema) or {})
        joined = schema | beside | object_of(**schema.get("properties", {}), **{name: value})
        return prompt.but(output=OutputFormat(joined, strict=True))

    def remove(prompt: Prompt) -> Prompt:
        if not (prompt.output and prompt.output.schema):
            return prompt
        return prompt.but(output=replace(prompt.output, schema=without_keyword(prompt.output.schema, keyword)))

    return Use(f"an output schema with {keyword}", add, remove)


@feature(
    "structured.keywords",
    "Is each keyword of JSON Schema enforced?",
    {
        # First, so that no other field's value can suggest a boolean for it.
        "type_arrays": _keyword("type_arrays", "sentence", {"type": ["boolean", "null"]}),
        "enum": _keyword("enum", "animal", {"type": "string", "enum": ["vx2", "wj5"]}),
        "nested": _keyword("nested", "a", object_of(b=object_of(c={"type": "boolean"}))),
        "any_of": _keyword("any_of", "fox", {"anyOf": [_WORD, {"type": "integer", "enum": [417]}]}),
        "ref": _keyword("ref", "kind", {"$ref": "#/$defs/kind"}, **{"$defs": {"kind": _WORD | {"enum": ["yk3"]}}}),
        "pattern": _keyword("pattern", "name", {"type": "string", "pattern": "^q[0-9]{2}z$"}),
        "bounds": _keyword("bounds", "legs", {"type": "integer", "minimum": 731, "maximum": 733}),
        "item_counts": _keyword(
            "item_counts", "e", {"type": "array", "items": {"type": "boolean"}, "minItems": 3, "maxItems": 3}
        ),
    },
    Confirmation.ANSWER,
    impact="Replies can violate a keyword that is not enforced. Schemas from Pydantic and Zod use these keywords.",
    remedy="Validate replies locally, and rewrite a refused keyword in a simpler form.",
    fix="Enforce the keyword, or refuse the schema with 400.",
    rules=_RULES,
)
async def keywords(trial: Trial) -> Outcome:
    """Ask for prose, with a schema that has each keyword and that no natural answer matches.

    Validate the reply locally. If it does not match, try each keyword alone.
    """
    plain = await outcome_of(json_schema, trial)
    if plain.verdict in (Verdict.IGNORED, Verdict.ALTERED):
        return replace(
            ignored("like", *plain.deciding, cause=json_schema.id, other=json_schema.id), verdict=plain.verdict
        )
    if plain.verdict is not Verdict.HONOURED:
        raise lacking(json_schema.id, *plain.deciding)
    bundle = await trial.ask(
        packed(trial.mode, trial.prompt(PROSE, _LIMIT_FOR_ALL_KEYWORDS), *trial.uses.values())[trial.use]
    )
    if not bundle.failure and _fits(bundle):
        return honoured("prose_became_json", bundle, text=bundle.text.strip())
    del trial.evidence[bundle.position]
    if trial.part in ("any_of", "ref"):
        await trial.needs(working(keywords, "enum"))
    outcome = await _obeys(trial)
    if outcome.verdict is not Verdict.ALTERED:
        return outcome
    # The schema as a whole is enforced, so whether it is in the prompt as well is beside the point.
    return ignored("format_not_binding", outcome.deciding[0], what=trial.use.what, text=outcome.deciding[0].text)


@feature(
    "structured.unsatisfiable",
    "What happens with a schema that no value can match?",
    # Not a minimum above its maximum: that crashes the model runner of Ollama 0.24, and all other requests with it.
    Use(
        "a schema that no value can match",
        lambda prompt: prompt.but(output=OutputFormat(object_of(kx=_WORD | {"type": "integer"}), strict=True)),
        lambda p: p.but(output=_BOUND) if p.output and contradicts_itself(p.output.schema) else p,
    ),
    impact="A mistake in a schema gives output that violates the schema, instead of an error.",
    remedy="Validate every reply against the schema.",
    fix="Answer 400 to a schema that no value can match.",
    expected=OBSERVES,
    tier=Tier.DEEP,
    likely=Spend(1, 15, 6),
    phase=Phase.LAST,
)
async def unsatisfiable(trial: Trial) -> Outcome:
    """Require an integer from an enum that contains only a word, and see whether an error, a refusal or text comes
    back.
    """
    reply = await trial.treat(trial.use.add(trial.prompt(PROSE, _LIMITS[0])))
    if reply.first.refusal:
        return altered("model_refuses", reply, text=reply.first.refusal)
    return ignored("answered_with", reply, text=reply.text)


@prerequisite("structured.json_schema")
async def _schema_arrives(trial: Trial) -> None:
    """Beside a format that is dropped, a tool is called as ever."""
    if _fits(await trial.ask(trial.prompt(PROSE, _LIMITS[0], output=_BOUND), control=True)):
        return
    if (alone := await outcome_of(json_schema, trial)).verdict is Verdict.IGNORED:
        raise lacking(json_schema.id, *alone.deciding)


@feature(
    "structured.with_tools",
    "Can the model still call a tool when an output format is set?",
    after(
        INVITED.add,
        Use(
            "an output format with tools",
            lambda prompt: prompt.but(output=_BOUND),
            lambda prompt: prompt.but(output=None) if prompt.tools else prompt,
            lambda answer: answer.turn.calls,
        ),
    ),
    Confirmation.ANSWER,
    impact="An agent with typed output never uses its tools, and invents its answer.",
    remedy="Leave the output format out until the tool rounds are over.",
    fix="Apply the output format to text only, so that the model can still call a tool.",
    needs=(a_call, _schema_arrives),
)
async def with_tools(trial: Trial) -> Outcome:
    """Add a schema to a request that is known to make the model call a tool."""
    known = await trial.needs(a_call)
    if (await trial.ask(trial.unanswered(trial.prompt(PROSE, _LIMITS[0], output=_BOUND)), control=True)).failure:
        raise lacking(json_schema.id)
    if known.forced:
        return skipped("needs_unforced_call")
    for sample in range(3):
        reply = await trial.treat(known.prompt.but(output=_BOUND), sample, exclusive=sample > 0)
        if reply.calls:
            return honoured("still_called", reply)
    if ((await gain(trial, reply, known.prompt))[0] or 0) > _EMULATED:
        return inconclusive("schema_may_distract", reply)
    return ignored("schema_blocks_tools", reply, known.reply, text=reply.text)
