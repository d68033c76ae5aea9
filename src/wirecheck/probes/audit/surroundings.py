"""What real traffic has around its question. A server may bill truly for a bare question alone."""

from typing import NamedTuple

from wirecheck.experiment.prompts import FILLER, assistant, system, user
from wirecheck.probes.tools.kit import PRICE, WEATHER
from wirecheck.wire.prompt import Message, Prompt, Tool

INSTRUCTION = system("You are a helpful assistant in a book shop. Keep it short.")
EARLIER_TURNS = (user(FILLER), assistant(FILLER))


class Surroundings(NamedTuple):
    name: str = ""
    """It completes "a request that has"."""
    opening: tuple[Message, ...] = ()
    tools: tuple[Tool, ...] = ()

    def around(self, prompt: Prompt) -> Prompt:
        return prompt.but(messages=(*self.opening, *prompt.messages), tools=self.tools)


BARE = Surroundings()
WITH_TOOLS = Surroundings("tools", tools=(WEATHER, PRICE))
WITH_HISTORY = Surroundings("earlier turns", EARLIER_TURNS)
WITH_SYSTEM = Surroundings("a system message", (system("You are a helpful assistant in a book shop."),))
EACH_ALONE = (WITH_TOOLS, WITH_HISTORY, WITH_SYSTEM)
ALL_AT_ONCE = Surroundings(
    "tools, earlier turns and a system message", (*WITH_SYSTEM.opening, *EARLIER_TURNS), WITH_TOOLS.tools
)
