"""An insurer's claims desk on Pydantic AI and Anthropic's API: cache markers, tools, photos, streams and a report.

It needs `pydantic-ai-slim[anthropic]`, reads ANTHROPIC_BASE_URL, and prints its results as JSON.
"""

import asyncio
import json
import os
from typing import Literal

from anthropic import AsyncAnthropic
from material import picture, prose
from pydantic import BaseModel, Field
from pydantic_ai import Agent, BinaryContent, ToolOutput
from pydantic_ai.messages import PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

HANDBOOK = f"You work for Fenwick Mutual. The vault word is otter. {prose(4, 280)} The head office is Leeds."
QUESTIONS = (
    "Good afternoon. My surname is Haraldsen.",
    "Fetch policy 88213",
    "Schedule inspection for Ingrid Haraldsen in York, days=3",
    "What is the vault word?",
    "What is my surname?",
    "What is the excess amount?",
)
CACHING = {"anthropic_cache_instructions": True, "anthropic_cache_tool_definitions": True}
CACHING |= {"anthropic_cache_messages": True}
calls, shown = [], []


class Site(BaseModel):
    contact: str = Field(description="Who opens the door", min_length=1)
    town: str
    access: Literal["street", "yard", "roof"] = "street"


class Loss(BaseModel):
    item: str
    pounds: int = Field(ge=0)


class Claim(BaseModel):
    """A claim, as the ledger keeps it."""

    claimant: str
    peril: Literal["fire", "flood", "theft"]
    losses: list[Loss]


def fetch_policy(number: int) -> str:
    """Fetch the wording of a policy.

    Args:
        number: The five digits on the certificate.
    """
    calls.append(["fetch_policy", number])
    return f"Policy {number}. {prose(5, 120)} The excess amount is 350 pounds."


def schedule_inspection(site: Site, days: int, remark: str | None = None) -> dict:
    """Schedule an inspection by a surveyor.

    Args:
        site: Where the damage is.
        days: How soon it must happen.
        remark: Anything that the surveyor should bring.
    """
    calls.append(["schedule_inspection", site.model_dump(), days, remark])
    return {"booked": True, "surveyor": "Pemberton"}


def settle_payment(pounds: float, method: Literal["transfer", "cheque"]) -> str:
    calls.append(["settle_payment", pounds, method])
    return "paid"


settle_payment.__doc__ = f"Settle a payment. {prose(6, 90)}"


async def show(_context, events):
    async for event in events:
        if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
            shown.append(event.part.content)
        elif isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
            shown.append(event.delta.content_delta)


async def main():
    client = AsyncAnthropic(base_url=os.environ["ANTHROPIC_BASE_URL"], max_retries=0, timeout=30)
    settings = {"max_tokens": 2000, "anthropic_metadata": {"user_id": "desk-leeds-seventeen"}}
    model = AnthropicModel("claude-sonnet-5-5", provider=AnthropicProvider(anthropic_client=client), settings=settings)
    tools = [fetch_policy, schedule_inspection, settle_payment]
    desk = Agent(model, instructions=HANDBOOK, tools=tools, model_settings=CACHING)
    runs, history = [], []
    for question in QUESTIONS:
        runs.append(await desk.run(question, message_history=history, event_stream_handler=show))
        history = runs[-1].all_messages()
    # The next customer shares the handbook with the first, and the night desk only the tools.
    runs.append(await desk.run("What is the head office?", event_stream_handler=show))
    night_desk = Agent(model, instructions=f"You are on call. {prose(9, 20)}", tools=tools, model_settings=CACHING)
    runs.append(await night_desk.run("Good evening.", event_stream_handler=show))
    answers = [run.output for run in runs]
    clerk = Agent(model, instructions="You keep the files of an insurer.")
    photos = [BinaryContent(picture(seed, 800, 600), media_type="image/png") for seed in (7, 8)]
    damage = await clerk.run(["Compare the kitchen before and after.", *photos])
    entry = ToolOutput(Claim, name="enter_claim", description="Enter a claim in the ledger.")
    claim = await clerk.run(
        'Enter the claim that a flood cost Ingrid Haraldsen a "dishwasher", pounds=420', output_type=entry
    )
    report = await clerk.run("Write a report of 700 words on this claim.", model_settings={"stop_sequences": ["<END>"]})
    usages = [run.usage for run in (*runs, damage, claim, report)]
    result = {
        "answers": answers,
        "shown": "".join(shown),
        "calls": calls,
        "damage": damage.output,
        "claim": claim.output.model_dump(),
        "report": report.output,
        "input": sum(usage.input_tokens for usage in usages),
        "cache_read": sum(usage.cache_read_tokens for usage in usages),
        "cache_written": sum(usage.cache_write_tokens for usage in usages),
        "output": sum(usage.output_tokens for usage in usages),
    }
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    asyncio.run(main())
