"""A travel agent on the Agents SDK and Responses: a streamed conversation with tools, a scan, a form and a letter.

It needs `openai-agents`, reads OPENAI_BASE_URL, and prints its results as JSON.
"""

import asyncio
import base64
import json
import os
from typing import Literal

from agents import Agent, ModelSettings, Runner, function_tool, set_default_openai_client, set_tracing_disabled
from material import picture, prose
from openai import AsyncOpenAI
from pydantic import BaseModel, Field

INSTRUCTIONS = f"You work at the Lindqvist travel office. The door code is heron. {prose(1, 240)} The branch is Malmo."
QUESTIONS = (
    "Good morning. My surname is Okonkwo.",
    'Search fares for "Lisbon"',
    "Reserve seats for Ngozi Okonkwo, count=2",
    "Exchange rates, please",
    "What is the door code?",
    "What is my surname?",
    "What is the cheapest carrier?",
)
calls = []


class Passenger(BaseModel):
    name: str = Field(description="As it stands in the passport")
    cabin: Literal["economy", "premium", "business"]
    loyalty_number: str | None


class Leg(BaseModel):
    origin: str
    destination: str
    nights: int = Field(ge=0, le=60)


class Itinerary(BaseModel):
    traveller: str
    legs: list[Leg]
    insured: bool


@function_tool
def search_fares(city: str) -> str:
    """Search fares to a city, over all airlines that the office sells.

    Args:
        city: The destination, spelled in English.
    """
    calls.append(["search_fares", city])
    return f"Fares to {city}. {prose(2, 110)} The cheapest carrier is Albatross."


@function_tool
def reserve_seats(passenger: Passenger, count: int) -> str:
    """Reserve seats on the flight that was found last.

    Args:
        passenger: Whoever leads the party.
        count: How many travel together.
    """
    calls.append(["reserve_seats", passenger.model_dump(), count])
    return json.dumps({"reserved": count, "reference": "QX41ZT"})


@function_tool
def exchange_rates() -> str:
    """Exchange rates of today, against the euro."""
    calls.append(["exchange_rates"])
    return "SEK 11.2, GBP 0.85"


async def main():
    set_tracing_disabled(True)
    client = AsyncOpenAI(base_url=os.environ["OPENAI_BASE_URL"], max_retries=0, timeout=30)
    set_default_openai_client(client, use_for_tracing=False)
    settings = ModelSettings(temperature=0, max_tokens=1500, store=False, metadata={"office": "malmo-harbour"})
    clerk = Agent(
        "clerk", instructions="You keep the files of a travel office.", model="gpt-4o", model_settings=settings
    )
    agent = clerk.clone(instructions=INSTRUCTIONS, tools=[search_fares, reserve_seats, exchange_rates])
    runs, history, answers = [], [], []
    for question in QUESTIONS:
        run, shown = Runner.run_streamed(agent, [*history, {"role": "user", "content": question}]), ""
        async for event in run.stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                shown += event.data.delta
        history = run.to_input_list()
        answers.append({"shown": shown, "kept": run.final_output})
        runs.append(run)
    url = f"data:image/png;base64,{base64.b64encode(picture(3, 640, 480)).decode()}"
    parts = [{"type": "input_text", "text": "Is this passport still valid?"}]
    parts.append({"type": "input_image", "image_url": url, "detail": "high"})
    scan = await Runner.run(clerk, [{"role": "user", "content": parts}])
    form = await Runner.run(clerk.clone(output_type=Itinerary), "File a trip for Ngozi from Malmo to Lisbon, nights=9")
    letter = await Runner.run(clerk, "Write a letter of 600 words to the traveller.")
    usages = [run.context_wrapper.usage for run in (*runs, scan, form, letter)]
    result = {
        "answers": answers,
        "calls": calls,
        "scan": scan.final_output,
        "form": form.final_output.model_dump(),
        "letter": letter.final_output,
        "input": sum(usage.input_tokens for usage in usages),
        "cached": sum(usage.input_tokens_details.cached_tokens for usage in usages),
        "output": sum(usage.output_tokens for usage in usages),
    }
    print(json.dumps(result, indent=1))


if __name__ == "__main__":
    asyncio.run(main())
