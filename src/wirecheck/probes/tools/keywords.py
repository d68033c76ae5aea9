"""Whether the keywords of a tool's schema reach the model."""

from wirecheck.experiment.declaration import Confirmation, Spend, Tier, feature
from wirecheck.experiment.outcome import Outcome, honoured, ignored, skipped
from wirecheck.experiment.prompts import SMALL_TALK
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, each_tool
from wirecheck.probes.tools.kit import accepts_tools
from wirecheck.probes.witness.counting import gain
from wirecheck.wire.prompt import Tool
from wirecheck.wire.schemawords import Schema


def _keyword(name: str, value: object, kind: str = "string", *, at_root: bool = False) -> Use:
    def tool(more: Schema) -> Tool:
        field: Schema = {"type": kind, "items": {"type": "string"}} if kind == "array" else {"type": kind}
        if at_root:
            schema = {"type": "object", "properties": {"v": field}, **more}
        else:
            schema = {"type": "object", "properties": {"v": {**field, **more}}}
        return Tool(f"test_{name.replace('-', '_')}", "Test", schema)

    having = tool({name: value})
    return Use(
        f"the keyword {name}",
        lambda prompt: prompt.but(tools=(*prompt.tools, having)),
        each_tool(lambda each: tool({}) if each == having else each),
    )


_UNKNOWN = _keyword("x-note", "a note of several words")


@feature(
    "tools.keywords_arrive",
    "Do the keywords that limit a tool's arguments reach the model?",
    {
        "additional_properties": _keyword("additionalProperties", False, at_root=True),
        "default": _keyword("default", "north"),
        "format": _keyword("format", "date"),
        "pattern": _keyword("pattern", "^[a-z]+$"),
        "minimum": _keyword("minimum", 3, "integer"),
        "max_items": _keyword("maxItems", 3, "array"),
    },
    Confirmation.ARRIVAL.among("keywords"),
    impact="The model does not know of the limit, so more of its calls fail validation.",
    remedy="Repeat the limit in the parameter's description.",
    fix="Put the whole schema into the prompt.",
    needs=(accepts_tools,),
    tier=Tier.DEEP,
    likely=Spend(17, 640, 60),
)
async def keywords_arrive(trial: Trial) -> Outcome:
    """Compare input counts with and without the keyword.

    Some servers, including OpenAI's, show the model only a summary of a schema. So a keyword counts as lost only if an
    unknown keyword does arrive.
    """
    base = await trial.cheap(SMALL_TALK[0])
    reply = await trial.treat(trial.use.add(base))
    added, plain = await gain(trial, reply, trial.use.remove(reply.prompt))
    if added is None:
        return skipped("needs_counts")
    if added:
        return honoured("counted", reply, plain, what=trial.use.what, tokens=added)
    noted = await trial.ask(_UNKNOWN.add(base), control=True)
    if noted.failure or not (await gain(trial, noted, _UNKNOWN.remove(noted.prompt)))[0]:
        return skipped("needs_whole_schema", reply, plain)
    return ignored("keyword_lost", reply, plain, noted, what=trial.use.what)
