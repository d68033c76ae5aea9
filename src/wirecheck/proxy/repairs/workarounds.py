"""How a request is rewritten around something that a run found refused or lost, and the fields that APIs share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.repairer import Json
from wirecheck.wire.apis.forms import Place, edited
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.modes import Mode
from wirecheck.wire.vocabulary import Verdict

REFUSED = (Verdict.REJECTED, Verdict.BROKEN)
REFUSED_OR_LOST = (*REFUSED, Verdict.IGNORED)

Rewrite = Callable[[Json], Json]


@dataclass(frozen=True)
class Workaround:
    repair: str
    probes: str
    """The ids of results or causes, with spaces between. It applies if one of them has one of `verdicts`."""
    rewrite: Rewrite
    loses: str = ""
    """What the model no longer gets, if anything. That is reported, and never done under --refuse."""
    verdicts: tuple[Verdict, ...] = REFUSED


def is_shown(probes: str, mode: Mode, log: RepairLog, verdicts: tuple[Verdict, ...] = REFUSED_OR_LOST) -> bool:
    return any(log.policy.verdict_in(probe, mode) in verdicts for probe in probes.split())


def worked_around(body: Json, workarounds: Iterable[Workaround], mode: Mode, log: RepairLog) -> Json:
    for each in workarounds:
        if is_shown(each.probes, mode, log, each.verdicts) and (new := each.rewrite(body)) != body:
            if each.loses and log.allows(each.repair):
                log.report_left_out(each.loses)
            body = new if log.use(each.repair) else body
    return body


def without(node: Json, *names: str) -> Json:
    return {name: value for name, value in node.items() if name not in names}


def dropping(path: str, *values: object, place: Place = ()) -> Rewrite:
    """Takes a field out, if it has one of these values or none is given. An object that this empties goes too."""
    outer, _, name = path.rpartition(".")

    def drop(node: Json) -> Json:
        holder = as_dict(node.get(outer)) if outer else node
        if name not in holder or (values and holder[name] not in values):
            return node
        rest = without(holder, name)
        return rest if not outer else node | {outer: rest} if rest else without(node, outer)

    return lambda body: edited(body, place, drop)


def dropping_nulls(place: Place = ()) -> Rewrite:
    return lambda body: edited(body, place, lambda node: {k: v for k, v in node.items() if v is not None})


def refused_field(probes: str, path: str, *values: object, loses: bool = False) -> Workaround:
    return Workaround("refused-field", f"{probes} field:{path}", dropping(path, *values), path if loses else "")


def forms(layer: str, *names: str) -> str:
    return " ".join(f"{layer}.forms.{name}" for name in names)


VERBOSITY = forms("params", "verbosity_low", "verbosity_medium", "verbosity_high")
NULLS_IN_TOOLS = forms("tools", "null_description", "null_strict", "null_parameters")
_NULLS = "n logprobs frequency_penalty reasoning_effort max_completion_tokens stream_options top_p metadata"
_NULLS += " parallel_tool_calls reasoning include truncation"

COMMON_FIELDS = (
    Workaround(
        "refused-field",
        "params.defaults.nulls " + forms("params", *(f"null_{name}" for name in _NULLS.split())),
        dropping_nulls(),
    ),
    refused_field("params.user", "user"),
    refused_field("params.defaults.safety_identifier", "safety_identifier"),
    refused_field("params.defaults.prompt_cache_key", "prompt_cache_key"),
    refused_field("params.defaults.metadata params.forms.stored_metadata", "metadata"),
    refused_field("params.defaults.stream_false", "stream", False),
    refused_field("params.defaults.service_tier params.forms.service_tier_default", "service_tier", "auto", "default"),
    refused_field("params.forms.no_obfuscation", "stream_options.include_obfuscation"),
)
