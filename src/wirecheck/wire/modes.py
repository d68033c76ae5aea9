"""The modes in which a feature is tested: each API, streamed or not."""

from dataclasses import dataclass, field, replace

from wirecheck.wire.answer import Answer
from wirecheck.wire.apis.anthropic.dialect import AnthropicDialect
from wirecheck.wire.apis.chat.dialect import ChatDialect
from wirecheck.wire.apis.dialect import Dialect, Inexpressible
from wirecheck.wire.apis.responses.dialect import ResponsesDialect
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.thinking import answer_apart

DIALECTS: dict[Api | None, Dialect] = {
    dialect.api: dialect for dialect in (ChatDialect(), ResponsesDialect(), AnthropicDialect())
}
LIMIT_FIELDS = tuple(dict.fromkeys(name for dialect in DIALECTS.values() for name in dialect.limit_fields))


@dataclass(frozen=True)
class Mode:
    name: str
    dialect: Dialect = field(repr=False)
    streamed: bool

    @property
    def api(self) -> Api:
        return self.dialect.api

    @property
    def unstreamed(self) -> "Mode":
        return MODES[self.api]

    @property
    def streaming(self) -> "Mode":
        return MODES[f"{self.api}-stream"]

    def expresses(self, prompt: Prompt) -> bool:
        try:
            self.dialect.encode(prompt, "", streamed=self.streamed)
        except Inexpressible:
            return False
        return True


MODES = {
    name: Mode(name, dialect, streamed)
    for dialect in DIALECTS.values()
    for name, streamed in ((f"{dialect.api}", False), (f"{dialect.api}-stream", True))
}
CHAT, CHAT_STREAM = MODES["chat"], MODES["chat-stream"]
RESPONSES, RESPONSES_STREAM = MODES["responses"], MODES["responses-stream"]
ANTHROPIC, ANTHROPIC_STREAM = MODES["anthropic"], MODES["anthropic-stream"]


def mode_of(reading: Reading) -> Mode | None:
    """The mode that a request asks for."""
    mode = MODES.get(reading.api or "")
    return mode.streaming if mode and reading.request.get("stream") else mode


def prompt_of(reading: Reading, *, with_forms: bool = True) -> Prompt | None:
    dialect = DIALECTS.get(reading.api)
    return dialect.decode(reading.request, with_forms=with_forms) if dialect and reading.request else None


def answer_of(reading: Reading) -> Answer:
    dialect = DIALECTS.get(reading.api)
    answer = dialect.answer(reading) if dialect else Answer()
    return replace(answer, candidates=[*map(answer_apart, answer.candidates)])
