"""The built-in requests: the day of a shop's help desk, in no API's words."""

from collections.abc import Callable
from itertools import cycle, islice
from typing import Any, NamedTuple

from wirecheck.experiment.prompts import assistant, system, user
from wirecheck.wire.jsontext import to_json_text
from wirecheck.wire.prompt import Message, OutputFormat, Prompt, Tool
from wirecheck.wire.toolcalls import tool_call

_CITIES = ("Lisbon", "Nairobi", "Osaka", "Quito", "Tromsø", "Montréal", "Perth")
_GOODS = ("kettle", "tent", "bicycle lamp", "keyboard", "raincoat", "bookshelf", "radio", "backpack", "clock")
_DESK = system("You work at the help desk of an online shop. Be friendly and exact, and do not invent facts.")
_POLICY = (
    "Goods may be returned within thirty days of delivery, in their packaging and with the receipt.",
    "A refund goes to the means of payment that was used, and takes up to five working days.",
    "If goods arrive damaged, the shop pays for the return and sends a replacement at once.",
    "Parcels that weigh more than twenty kilograms are collected from the customer's door.",
    "Goods that were made to order cannot be returned unless they are faulty.",
    "A repair under warranty takes about two weeks, and extends the warranty by that time.",
    "An order can be changed or cancelled until it has left the warehouse.",
)
_CLAUSES = 60
"""Over 1,024 tokens, from where the vendors cache a prefix."""
ROUNDS = 5


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


_TOOLS = (
    Tool(
        "get_weather",
        "Get the weather in a city",
        _object(city={"type": "string"}, unit={"type": "string", "enum": ["celsius", "fahrenheit"]}),
    ),
    Tool("track_parcel", "Track a parcel by its number", _object(number={"type": "integer"})),
    Tool(
        "search_catalogue",
        "Search the catalogue for goods",
        _object(query={"type": "string"}, most_results={"type": "integer", "minimum": 1}),
    ),
)
_TICKET = _object(
    product={"type": "string"},
    city={"type": "string"},
    wish={"type": "string", "enum": ["refund", "replacement", "repair"]},
    urgent={"type": "boolean"},
)


class Visitor(NamedTuple):
    """What makes each request another, so that no cache can answer it."""

    reference: str
    number: int
    turn: int = 0
    """How many requests of this kind came before."""

    @property
    def city(self) -> str:
        return _CITIES[self.number % len(_CITIES)]

    @property
    def goods(self) -> str:
        return _GOODS[self.number % len(_GOODS)]

    @property
    def code(self) -> str:
        return f"case{self.reference}x{self.number}"

    def says(self, text: str) -> Message:
        return user(f"{text}\n\n(Sent from the web form, {self.code})")


class Scenario(NamedTuple):
    name: str
    write: Callable[[Visitor], Prompt]
    call_due: bool = False
    grows: bool = False
    """Whether its requests continue each other."""

    @property
    def topic(self) -> str:
        """A model that cannot use tools may rightly say the same to both kinds that offer them."""
        return "tools" if self.write(Visitor("", 0)).tools else self.name


def _conversation(visitor: Visitor) -> Prompt:
    earlier = user(f"I bought a {visitor.goods} from you last week."), assistant("Thank you. How can I help with it?")
    ask = visitor.says(f"Explain in a few sentences how to care for a {visitor.goods}, so that it lasts.")
    return Prompt((_DESK, *earlier, ask), limit=128)


def _summary(visitor: Visitor) -> Prompt:
    """Each request adds a round to the one before, with a turn of ours in the place of the model's answer."""
    document, earlier = divmod(visitor.turn, ROUNDS)
    clauses = islice(cycle(_POLICY), first := document % len(_POLICY), first + _CLAUSES)
    terms = "\n".join(f"{number}. {clause}" for number, clause in enumerate(clauses, 1))
    # The code comes first here, so that a cache holds the document only from the second round on.
    code = visitor._replace(number=document).code
    messages = [_DESK, user(f"Terms of sale, {code}\n{terms}\n\nWrite a summary of these terms for a customer.")]
    for number in range(earlier):
        messages += [assistant(_POLICY[number]), user(f"Write another summary, for the buyer of a {_GOODS[number]}.")]
    return Prompt(tuple(messages), limit=128)


def _call(visitor: Visitor) -> Prompt:
    asks = (
        f"What is the weather in {visitor.city} now, in celsius?",
        f"Track parcel number {4000 + visitor.number % 5000}.",
        f'Search the catalogue for "{visitor.goods}", with 3 results at most.',
    )
    desk = system(f"{_DESK.text} Use the tools to look things up.")
    return Prompt((desk, visitor.says(asks[visitor.number % len(asks)])), limit=128, tools=_TOOLS)


def _result(visitor: Visitor) -> Prompt:
    call = tool_call("call1a2b3", "get_weather", to_json_text({"city": visitor.city, "unit": "celsius"}))
    weather = {"city": visitor.city, "degrees": visitor.number % 30, "sky": "light rain"}
    messages = (
        _DESK,
        visitor.says(f"What is the weather in {visitor.city} now, in celsius?"),
        Message("assistant", calls=(call,)),
        Message("tool", to_json_text(weather), call_id=call.id),
    )
    return Prompt(messages, limit=128, tools=_TOOLS)


def _extraction(visitor: Visitor) -> Prompt:
    complaint = f"My {visitor.goods} arrived broken here in {visitor.city}. I need another by Friday."
    ask = visitor.says(f"File this as a ticket in JSON, with product, city, wish and urgent. {complaint}")
    return Prompt((_DESK, ask), limit=128, output=OutputFormat(_TICKET, strict=True))


SCENARIOS = (
    Scenario("conversation", _conversation),
    Scenario("tool call", _call, call_due=True),
    Scenario("structured output", _extraction),
    Scenario("summary", _summary, grows=True),
    Scenario("tool result", _result),
)
