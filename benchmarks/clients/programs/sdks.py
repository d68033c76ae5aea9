"""The Python clients, each used as its own guide shows. One job a line on standard input, one outcome a line out.

A program is an async generator: for each prompt of the job it yields the text that the user would see.
"""

import asyncio
import json
import sys
from functools import partial
from typing import Literal

from pydantic import BaseModel

KEY, MODEL, MOST_STEPS = "dummy", "mock-1", 4
calls = []


class Mood(BaseModel):
    mood: Literal["zq1", "zq2"]


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    calls.append(city)
    return f"sunny in {city}"


def current_time() -> str:
    """Get the current time."""
    calls.append("time")
    return "high noon"


TOOLS = {tool.__name__: tool for tool in (get_weather, current_time)}


async def openai_python(job):
    import openai

    def declared(name, **properties):
        schema = {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
        function = {"name": name, "description": TOOLS[name].__doc__, "parameters": schema, "strict": True}
        return {"type": "function", "function": function}

    async def ask(**fields):
        if not job["streamed"]:
            return (await client.chat.completions.parse(model=MODEL, **fields)).choices[0].message
        async with client.chat.completions.stream(model=MODEL, **fields) as stream:
            return (await stream.get_final_completion()).choices[0].message

    tools = [declared("get_weather", city={"type": "string"}), declared("current_time")]
    messages = [{"role": "system", "content": job["instructions"]}]
    async with openai.AsyncOpenAI(base_url=job["url"], api_key=KEY) as client:
        for prompt in job["prompts"]:
            messages.append({"role": "user", "content": prompt})
            for _ in range(MOST_STEPS):
                said = await ask(messages=messages, tools=tools)
                messages.append({"role": said.role, "content": said.content})
                if not said.tool_calls:
                    break
                messages[-1]["tool_calls"] = [
                    {"id": c.id, "type": c.type, "function": c.function.model_dump(include={"name", "arguments"})}
                    for c in said.tool_calls
                ]
                for call in said.tool_calls:
                    result = TOOLS[call.function.name](**call.function.parsed_arguments)
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
            yield said.content
        assert (await ask(messages=[{"role": "user", "content": "How are you?"}], response_format=Mood)).parsed


async def langchain(job):
    from langchain_core.messages import HumanMessage, SystemMessage
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(base_url=job["url"], api_key=KEY, model=MODEL, max_tokens=2000)
    tools = {name: tool(function) for name, function in TOOLS.items()}
    bound, messages = model.bind_tools([*tools.values()]), [SystemMessage(job["instructions"])]
    for prompt in job["prompts"]:
        messages.append(HumanMessage(prompt))
        for _ in range(MOST_STEPS):
            pieces = [p async for p in bound.astream(messages)] if job["streamed"] else [await bound.ainvoke(messages)]
            messages.append(said := sum(pieces[1:], pieces[0]))
            if not said.tool_calls:
                break
            messages += [tools[call["name"]].invoke(call) for call in said.tool_calls]
        yield said.text
    assert isinstance(await model.with_structured_output(Mood).ainvoke("How are you?"), Mood)


async def openai_agents(job, kind):
    import agents

    client = sys.modules["openai"].AsyncOpenAI(base_url=job["url"], api_key=KEY)
    tools = [agents.function_tool(function) for function in TOOLS.values()]
    agent = agents.Agent("a", instructions=job["instructions"], tools=tools, model=getattr(agents, kind)(MODEL, client))
    items = []
    async with client:
        for prompt in job["prompts"]:
            items.append({"role": "user", "content": prompt})
            if job["streamed"]:
                result = agents.Runner.run_streamed(agent, items, max_turns=MOST_STEPS)
                async for _ in result.stream_events():
                    pass
            else:
                result = await agents.Runner.run(agent, items, max_turns=MOST_STEPS)
            items = result.to_input_list()
            yield result.final_output


async def pydantic_ai(job, kind):
    from pydantic_ai import Agent
    from pydantic_ai.models import openai
    from pydantic_ai.providers.openai import OpenAIProvider

    async def drain(_, events):
        async for _ in events:
            pass

    model = getattr(openai, kind)(MODEL, provider=OpenAIProvider(base_url=job["url"], api_key=KEY))
    agent, history = Agent(model, instructions=job["instructions"], tools=[*TOOLS.values()]), None
    for prompt in job["prompts"]:
        handler = drain if job["streamed"] else None
        result = await agent.run(prompt, message_history=history, event_stream_handler=handler)
        history = result.all_messages()
        yield result.output


async def anthropic_python(job):
    import anthropic

    async def ask(**fields):
        fields |= {"model": MODEL, "max_tokens": 1024}
        if not job["streamed"]:
            return await client.messages.create(**fields)
        async with client.messages.stream(**fields) as stream:
            return await stream.get_final_message()

    tools, messages = [anthropic.beta_tool(function).to_dict() for function in TOOLS.values()], []
    async with anthropic.AsyncAnthropic(base_url=job["url"].removesuffix("/v1"), api_key=KEY) as client:
        for prompt in job["prompts"]:
            messages.append({"role": "user", "content": prompt})
            for _ in range(MOST_STEPS):
                said = await ask(system=job["instructions"], messages=messages, tools=tools)
                messages.append({"role": "assistant", "content": said.content})
                if said.stop_reason != "tool_use":
                    break
                results = [
                    {"type": "tool_result", "tool_use_id": block.id, "content": TOOLS[block.name](**block.input)}
                    for block in said.content
                    if block.type == "tool_use"
                ]
                messages.append({"role": "user", "content": results})
            yield "".join(block.text for block in said.content if block.type == "text")


PROGRAMS = {
    "anthropic-python": anthropic_python,
    "openai-python": openai_python,
    "langchain": langchain,
    "openai-agents": partial(openai_agents, kind="OpenAIResponsesModel"),
    "openai-agents-chat": partial(openai_agents, kind="OpenAIChatCompletionsModel"),
    "pydantic-ai": partial(pydantic_ai, kind="OpenAIResponsesModel"),
    "pydantic-ai-chat": partial(pydantic_ai, kind="OpenAIChatModel"),
}


async def outcome(job):
    turns = []
    calls.clear()
    try:
        async for text in PROGRAMS[job["client"]](job):
            turns.append({"text": text, "calls": [*calls]})
            calls.clear()
    except Exception as error:
        return {"turns": turns, "error": f"{type(error).__name__}: {error}"}
    return {"turns": turns}


if __name__ == "__main__":
    with asyncio.Runner() as runner:
        for line in sys.stdin:
            print(json.dumps(runner.run(outcome(json.loads(line))), default=repr), flush=True)
