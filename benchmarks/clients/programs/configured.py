"""configured.py FILE USES: one tool round through Pydantic AI or LiteLLM, as that file sets it up."""

import json
import runpy
import sys
from pathlib import Path

QUESTION = "What is the weather in Paris?"
INSTRUCTIONS = "Keep it brief."


def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"sunny in {city}"


def pydantic_ai(path, uses):
    from pydantic_ai import Agent, ToolOutput

    model = runpy.run_path(path)["model"]
    if uses.pop("output", None):
        return Agent(model, output_type=ToolOutput(get_weather, name="get_weather")).run_sync(QUESTION).output
    system = uses.pop("system", ())
    instructions = None if system else INSTRUCTIONS
    agent = Agent(model, instructions=instructions, system_prompt=system, tools=[get_weather], model_settings=uses)
    first = agent.run_sync(QUESTION)
    assert "sunny" in first.output
    agent.run_sync("Thank you.", message_history=first.all_messages())
    return agent.run_stream_sync(QUESTION).get_output()


def litellm(path, uses):
    import litellm
    import yaml

    litellm.telemetry = False
    models = yaml.safe_load(Path(path).read_text("utf-8"))["model_list"]
    router, name = litellm.Router(models, num_retries=0), models[0]["model_name"]
    if uses.pop("responses", None):
        tool = {"type": "function", **litellm_function()}
        items = [{"role": "user", "content": QUESTION}]
        call = next(i for i in router.responses(model=name, input=items, tools=[tool]).output if "call" in i.type)
        items.append({"type": call.type, "call_id": call.call_id, "name": call.name, "arguments": call.arguments})
        result = get_weather(**json.loads(call.arguments))
        items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
        return router.responses(model=name, input=items, tools=[tool]).output_text
    tools = [{"type": "function", "function": litellm_function() | uses.pop("function", {})}]
    messages = [{"role": "system", "content": INSTRUCTIONS}]
    messages += [{"role": "user", "content": text} for text in (*uses.pop("before", ()), QUESTION)]

    def ask():
        chunks = router.completion(name, messages, tools=tools, stream=True, **uses)
        return litellm.stream_chunk_builder([*chunks]).choices[0].message

    message = ask()
    messages.append(message.model_dump(exclude_none=True))
    for call in message.tool_calls:
        result = get_weather(**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return ask().content


def litellm_function():
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    parameters["additionalProperties"] = False
    return {"name": "get_weather", "description": get_weather.__doc__, "parameters": parameters}


print((pydantic_ai if sys.argv[1].endswith(".py") else litellm)(sys.argv[1], json.loads(sys.argv[2])))
