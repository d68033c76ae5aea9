"""What the model is asked to do and what it gives back, in a form that Chat Completions and Responses share."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

CONTEXT_WINDOW = 8192
OUTPUT_LIMIT = 4096


class ModelLimits(NamedTuple):
    window: int = CONTEXT_WINDOW
    output: int = OUTPUT_LIMIT


class JobMedia(NamedTuple):
    kind: str
    """image, audio or file."""
    data: str
    tokens: int | None = None
    """None where the cost is that of any other of its kind."""


@dataclass(slots=True)
class JobToolCall:
    id: str
    name: str
    fragments: list[str]
    custom: bool = False
    namespace: str = ""
    built_in: bool = False

    @property
    def arguments(self) -> str:
        return "".join(self.fragments)


@dataclass(slots=True)
class Turn:
    role: str
    text: str = ""
    name: str = ""
    media: list[JobMedia] = field(default_factory=list)
    calls: list[JobToolCall] = field(default_factory=list)
    answers: str = ""
    """For a tool result, the id of its call."""
    parts: list[str] | None = None
    """The text parts, where the request gave the content as a list."""
    reasoning: str = ""

    def set_parts(self, parts: list[str]) -> None:
        self.parts, self.text = parts, "\n".join(parts)

    @property
    def instructs(self) -> bool:
        return self.role in ("system", "developer")


@dataclass(slots=True)
class JobTool:
    name: str
    description: str
    parameters: dict[str, Any]
    strict: bool = False
    custom: bool = False
    """Accepts free text in place of JSON arguments."""
    namespace: str = ""
    notes: str = ""
    """What else the prompt shows of it: a grammar, examples, or its namespace's description."""
    built_in: bool = False
    """The API defines it, and its name is its type."""


@dataclass(slots=True)
class Sampling:
    temperature: float = 1.0
    top_p: float = 1.0
    seed: int | None = None
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    logit_bias: dict[int, float] = field(default_factory=dict)
    top_logprobs: int | None = None
    """None when no logprobs are wanted."""
    noise: float = 0.0
    """How far the logits wander from one run to the next, as they do under batching."""


@dataclass(slots=True)
class Job:
    turns: list[Turn] = field(default_factory=list)
    tools: list[JobTool] = field(default_factory=list)
    tool_choice: str = "auto"
    """none, auto, required or named."""
    allowed_tools: list[str] | None = None
    parallel_calls: bool = True
    schema: dict[str, Any] | None = None
    """What the text must match. JSON mode is the schema of any object."""
    sampling: Sampling = field(default_factory=Sampling)
    n: int = 1
    limit: int | None = None
    limits: ModelLimits = field(default_factory=ModelLimits)
    stop: list[str] = field(default_factory=list)
    effort: str | None = None
    reasons: bool = False
    """The model is of the kind that takes an effort."""
    reasoning_tokens: int = 0
    """Spent before the answer, out of the same limit."""
    shows_reasoning: bool = False
    weak: bool = False
    """The model has none of its skills. Constraints still bind."""
    weights: int = 0
    """Each value is another model, with the same skills and tokenizer."""
    fences_json: bool = False
    """The model wraps unconstrained JSON in Markdown, and adds a remark."""


class Sampled(NamedTuple):
    token: int
    logprob: float = 0.0
    top: tuple[tuple[int, float], ...] = ()


class TextPiece(NamedTuple):
    """Whole characters that can leave in one delta, and the tokens that they came from."""

    text: str
    tokens: tuple[Sampled, ...] = ()


@dataclass(slots=True)
class JobChoice:
    pieces: list[TextPiece] = field(default_factory=list)
    calls: list[JobToolCall] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    """One string a token."""
    sampled: list[Sampled] = field(default_factory=list)
    """Every token of the text, those of a matched stop string included."""
    tokens: int = 0
    """All output tokens, reasoning included."""
    cut: bool = False
    """Ended by the limit."""
    stopped_by: str | None = None
    text_follows: bool = False
    """The text was written after the calls."""

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)


@dataclass(slots=True)
class JobOutcome:
    choices: list[JobChoice] = field(default_factory=list)
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    reasoning_tokens: int = 0
