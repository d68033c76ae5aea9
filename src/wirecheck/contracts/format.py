"""The contract file, as it is written. The published JSON Schema is made from these models."""

import re
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    GetJsonSchemaHandler,
    StrictBool,
    StrictInt,
    StringConstraints,
    Tag,
    model_validator,
)

from wirecheck.contracts.jsonpath import steps_of
from wirecheck.contracts.names import WINDOW, known_probe, known_rule, known_scope, known_to_waive
from wirecheck.probes.workload.replies import SUMS, expected_in
from wirecheck.probes.workload.sketch import Reference, Workload, extent, items_key, slots_in
from wirecheck.probes.workload.steps import STEPS
from wirecheck.rules.clients import Client
from wirecheck.wire.limits import BODY_BYTES
from wirecheck.wire.modes import MODES
from wirecheck.wire.reading import Api
from wirecheck.wire.schema import schema_problem
from wirecheck.wire.text import quoted

FORMAT = 2
LARGEST_WINDOW = 10_000_000
_MOST_VALUES, _MOST_CHARACTERS = 200_000, 50_000_000
"""Of a profile's request, once its repeats and slots are written out."""
ROW_KINDS = ("probe", "rule", "custom", "profile")

T = TypeVar("T")


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


class _OrJustOne:
    def __get_pydantic_json_schema__(self, core: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        many = handler(core)
        return {"anyOf": [many["items"], many]}


def _usable_schema(schema: dict[str, Any]) -> dict[str, Any]:
    if problem := schema_problem(schema):
        raise ValueError(f"not a usable JSON Schema: {problem}")
    return schema


def _usable_path(path: str) -> str:
    steps_of(path)
    return path


def _usable_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]{1,60}", name):
        raise ValueError(f"the name {quoted(name)} must be up to 60 letters, digits, - and _")
    return name


def _usable_fields(lines: dict[str, str]) -> dict[str, str]:
    list(expected_in(lines))
    return lines


def _usable_share(value: object) -> object:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise ValueError("max_failure_rate is a share from 0 to 1, such as 0.05 for 5%")
    return value


def _usable_day(value: object) -> date:
    try:
        return date.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError("`expires` is a day, such as 2030-01-31") from None


Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_usable_share)]
Tokens = Annotated[StrictInt, Field(gt=0, le=LARGEST_WINDOW)]
Count = Annotated[StrictInt, Field(ge=0, le=LARGEST_WINDOW)]
Word = Annotated[T, BeforeValidator(_folded)]
Several = Annotated[list[T], Field(min_length=1), BeforeValidator(_listed), _OrJustOne()]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
HeaderValue = Annotated[str, StringConstraints(pattern=r"^[ -~]{1,1000}$")]
ProbeName = Word[Annotated[str, AfterValidator(known_probe)]]
RuleName = Word[Annotated[str, AfterValidator(known_rule)]]
Schema = Annotated[dict[str, Any], AfterValidator(_usable_schema)]
JsonPath = Annotated[str, AfterValidator(_usable_path)]
Decided = Literal["honoured", "accepted", "altered", "ignored", "rejected", "broken"]
Waivable = Literal[Decided, "missing", "present", "undecided"]
WAIVABLE = get_args(Waivable)
OnFailure = Literal["fail", "warn"]
IfUndecided = Literal["undecided", "pass", "pass_if_untried", "warn", "fail"]
if TYPE_CHECKING:
    ModeName = str
    StepName = str
    SumName = str
else:
    ModeName, StepName, SumName = Literal[*MODES], Literal[*STEPS], Literal[*SUMS]


class Written(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, given: object) -> object:
        """A key whose lines have all been commented out counts as absent."""
        if not isinstance(given, dict):
            return given
        empty = {key for key, value in given.items() if value is None} - set(ROW_KINDS)
        known = {field.alias or name for name, field in cls.model_fields.items()}
        return {key: value for key, value in given.items() if key not in empty & known}


class Expectations(Written):
    """What the reply to a custom row's request must be like."""

    status: Several[Annotated[StrictInt, Field(ge=100, le=599)]] = [200]
    headers: dict[str, StrictBool | str] = {}
    """By name: true (present), false (absent), or a text that the value contains."""
    values: dict[JsonPath, Any] = {}
    """By JSON path: the value that stands there. A stream is first joined into the body that it stands for."""
    schemas: dict[JsonPath, Schema] = {}
    """By JSON path: a JSON Schema for the value there. {} only asks that there is one."""
    content_schema: Schema | None = None
    """The text of the reply is JSON that fits this."""
    tool: Text | StrictBool | None = None
    """The name of a tool that is called; true for any, false for none."""
    arguments_schema: Schema | None = None
    """A tool is called, and the arguments of each call (of `tool`, if that is named) fit this."""


class Retry(Written):
    """A refusal after which the client asks again in another way."""

    message: Text
    """A part of the message of a 400."""
    needs: ProbeName | None = None
    """The probe of what the client sends instead. It must be honoured or accepted."""


class RowPolicy(Written):
    why: str = ""
    """Why the application needs this."""
    on_failure: Word[OnFailure] = "fail"
    fallback: str = ""
    """What the application does instead, in words. Shown when the row does not pass."""
    undecided: Word[IfUndecided] = "undecided"
    """What an inconclusive or skipped result counts as. `undecided` gives exit status 3. `pass_if_untried` lets
    pass only what the run left out, or what does not apply to the model."""
    modes: Several[Word[ModeName]] | None = None
    """The modes that this row is about. By default, the contract's."""
    max_failure_rate: Share | None = None
    """The share of tries in which this row may fail. The run repeats its probes often enough to show that."""
    recorded: Annotated[StrictInt, Field(ge=1)] | None = None
    """The exchange of `recording` that this row stands for, by its number as `pair --exchange` takes it."""
    models: Several[Text] | None = None
    """Globs. The client needs this only of models with these names. With any other the row is not tried unless `--only`
    names it, and a failure is a warning."""
    except_models: Several[Text] | None = None
    """Globs. The client needs this of all models but those with these names."""
    retries_after: Several[Retry] | None = None
    """A row that met only these refusals warns."""

    def is_for(self, model: str) -> bool:
        def is_among(globs: list[str]) -> bool:
            return any(fnmatchcase(model.lower(), glob.lower()) for glob in globs)

        return is_among(self.models or ["*"]) and not is_among(self.except_models or [])


class ProbeRow(RowPolicy):
    """Asks for a verdict of a probe."""

    probe: Several[ProbeName]
    """Ids of probes or of their parts, or globs. Those of features may end in @MODE."""
    accept: Several[Word[Decided]] | None = None
    """The verdicts that the application can live with. By default, what the API's vendor does."""
    on_model_limit: Word[Literal["fail", "pass"]] = "fail"
    """What a clear refusal counts as, where some of the vendor's own models refuse the same thing."""


class RuleRow(RowPolicy):
    """Asks that a rule finds nothing."""

    rule: Several[RuleName]
    """Ids of rules, or globs."""
    accept: Several[Word[Literal["absent", "present"]]] = ["absent"]
    severity: Several[Word[Literal["error", "warning", "note"]]] | None = None
    """Takes only the rules of these severities."""
    hurts: Word[Client] | None = None
    """Takes only the rules that were seen or reported to break this client. A finding that it survived passes."""
    unless_survived_by: Word[Client] | None = None
    """Judges each finding by what this client did with it. An error that it has never met is undecided."""
    helper_only: Word[OnFailure] = "fail"
    """What a finding counts as that breaks only the stream helper of that client, if it is an official SDK."""
    within: Several[Word[Annotated[str, AfterValidator(known_scope)]]] | None = None
    """Looks only at the exchanges of these probes. `profile` stands for the client's own requests."""

    @property
    def client(self) -> str:
        return self.unless_survived_by or self.hurts or ""


class RequestRow(RowPolicy):
    request: dict[str, Any]
    """The JSON body. Its model is replaced by the one under test."""
    api: Word[Literal["chat", "responses", "anthropic", "embeddings"]] = "chat"
    streamed: Word[StrictBool | Literal["both"] | None] = None
    """By default, as the request says."""

    @model_validator(mode="after")
    def _can_stream(self) -> Self:
        if self.api == "embeddings" and self.streamed:
            raise ValueError("embeddings cannot be streamed")
        if self.modes and self.streamed is not None:
            raise ValueError("give `modes` or `streamed`, not both")
        if any(MODES[mode].api != self.api for mode in self.modes or ()):
            raise ValueError(f"the request is written for {self.api}, so `modes` cannot name another API")
        return self

    @property
    def ways(self) -> tuple[bool, ...]:
        """For each time that it is sent, whether as a stream."""
        if self.modes:
            return tuple(sorted({MODES[mode].streamed for mode in self.modes}))
        if self.streamed == "both":
            return False, True
        return (bool(self.request.get("stream") if self.streamed is None else self.streamed),)


class CustomRow(RequestRow):
    """Sends a request of the application's own."""

    custom: Word[Annotated[str, AfterValidator(_usable_name)]]
    """A name. The row's id is custom.NAME."""
    expect: Expectations = Expectations()


class RecordedReplies(Written):
    """What the recorded replies always had."""

    fields: Annotated[dict[str, str], AfterValidator(_usable_fields)] = {}
    """By place in the reply: `NAMES: TYPE; NAMES: TYPE`. A name that ends in ? need not be there."""
    extras: Annotated[dict[str, str], AfterValidator(_usable_fields)] = {}
    """The same, for the fields whose loss only warns."""
    had: list[Word[Literal["text", "calls"]]] = []
    """The kinds of reply to compare."""
    sums: list[Word[SumName]] = []
    """The total is input plus output; cached tokens are within the input; reasoning tokens are within the output; each
    vector has the length 1."""
    longest_answer: Count = 0
    """In tokens."""
    longest_arguments: Count = 0
    """Of a call, in characters."""
    cached_tokens: Count = 0
    """The largest cache hit."""
    dimensions: Count = 0
    """Of each vector."""


class ProfileRow(RequestRow):
    """A workload: a request of a client's own shape and size. `<text N>` stands for N characters of prose."""

    profile: Word[Annotated[str, AfterValidator(_usable_name)]]
    """A name. Each step is a row, with the id profile.NAME-STEP."""
    steps: Several[Word[StepName]] | None = None
    """By default, all that the request gives occasion for."""
    sends_back: Several[Text] | None = None
    """What the client returns of the server's turn, beyond text and calls: `reasoning`, or the names of fields."""
    headers: dict[Word[Literal["anthropic-version", "anthropic-beta"]], HeaderValue] = {}
    bytes: Annotated[StrictInt, Field(ge=0, le=BODY_BYTES)] = 0
    """The size of the recorded body. At its real size, ours is padded to that."""
    replies: RecordedReplies = RecordedReplies()

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        key = "input" if self.api in ("responses", "embeddings") else "messages"
        if key != items_key(self.request) or not isinstance(self.request.get(key), list | str):
            raise ValueError("a profile's request needs `messages`, or for responses and embeddings an `input`")
        values, characters = extent(self.request)
        if values > _MOST_VALUES or characters > _MOST_CHARACTERS:
            raise ValueError(
                f"it stands for over {_MOST_VALUES:,} values or {_MOST_CHARACTERS:,} characters, which is the limit"
            )
        if self.api == "embeddings" and not slots_in(self.workload.whole[key], "text", "tokens"):
            raise ValueError("the `input` of a profile for embeddings needs `<text N>` or `<tokens N>`")
        return self

    @cached_property
    def workload(self) -> Workload:
        recorded = self.replies.model_dump()
        recorded.update(had=tuple(self.replies.had), sums=tuple(self.replies.sums))
        headers = {str(name): value for name, value in self.headers.items()}
        sends_back = tuple(self.sends_back or ())
        return Workload(Api(self.api), self.request, sends_back, headers, self.bytes, Reference(**recorded))


class Waiver(Written):
    """A known difference that does not fail the contract."""

    id: Word[Annotated[str, AfterValidator(known_to_waive)]]
    """The id of a row or of a part of its probe, or a glob. Without @MODE it covers every mode."""
    reason: Text
    verdict: Several[Word[Waivable]] | None = None
    """Waives only these, so that a worse one still fails. `missing` is for an API, and `present` for a rule."""
    context_window: Tokens | None = None
    """For the row `context_window`: the window that is put up with. A smaller one fails."""
    max_failure_rate: Share | None = None
    """For a row that is judged by a rate: the rate that is put up with. A higher one fails."""
    link: str = ""
    """Where the fault is tracked."""
    expires: Annotated[date, BeforeValidator(_usable_day)] | None = None
    """The last day, in UTC, on which it applies."""

    @model_validator(mode="after")
    def _has_a_fitting_value(self) -> Self:
        is_of_window = self.id.partition("@")[0] == WINDOW
        if self.context_window is not None and not is_of_window:
            raise ValueError(f"`context_window` belongs in the waiver whose id is {WINDOW}")
        if self.max_failure_rate is not None and is_of_window:
            raise ValueError(f"the waiver of {WINDOW} takes `context_window`, not `max_failure_rate`")
        if self.max_failure_rate == 1:
            raise ValueError("a waiver's `max_failure_rate` must be below 1, so that a worse rate can fail")
        return self

    @property
    def has_value(self) -> bool:
        return self.context_window is not None or self.max_failure_rate is not None

    @property
    def value(self) -> str:
        if self.context_window is not None:
            return f"down to {self.context_window:,} tokens"
        return "" if self.max_failure_rate is None else f"up to {self.max_failure_rate * 100:g}%"

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires < datetime.now(UTC).date()

    @property
    def note(self) -> str:
        until = f"until {self.expires}" if self.expires else ""
        return "; ".join(filter(None, (self.reason, self.value, self.link.strip(), until)))

    def allows(self, outcome: str) -> bool:
        undecided = outcome in ("inconclusive", "skipped", "unseen")
        return not self.has_expired and (not self.verdict or ("undecided" if undecided else outcome) in self.verdict)


class NotTested(Written):
    """Something that the application does, and that no row tests. It is named under every verdict."""

    what: Text
    how: Text
    """The way to test it."""


def _kind_of_row(row: object) -> str | None:
    kinds = [kind for kind in ROW_KINDS if isinstance(row, dict) and kind in row]
    return kinds[0] if len(kinds) == 1 else None


WrittenRow = Annotated[
    Annotated[ProbeRow, Tag("probe")]
    | Annotated[RuleRow, Tag("rule")]
    | Annotated[CustomRow, Tag("custom")]
    | Annotated[ProfileRow, Tag("profile")],
    Discriminator(_kind_of_row),
]


class ContractFile(Written):
    """What one application needs from an endpoint."""

    format: Literal[1, 2] = 1
    """A file of format 1 is converted as it is read."""
    name: str = ""
    """By default, the name of the file."""
    description: str = ""
    extends: Several[Text] = []
    """Built-in contracts, or files relative to this one. A later row replaces an earlier one with the same id."""
    modes: Several[Word[ModeName]] | None = None
    """The modes that the application uses. By default chat, and chat-stream too if a row is about streams."""
    context_window: Tokens | None = None
    """The fewest prompt tokens that must arrive whole."""
    max_failure_rate: Share | None = None
    """The share of valid requests whose first reply may be one that an application cannot use."""
    recording: str = ""
    """The file of traffic that the rows were made from. It is only named in reports, and never read."""
    not_tested: list[NotTested] = []
    """These add up through `extends`."""
    rows: list[WrittenRow] | None = None
    waivers: list[Waiver] | None = None
