"""What the plants share: how one is declared, and the pieces of its example."""

from benchmarks.blind.front import Plant

THINKS = ("legal-thinks-first",)


def registering(plants, hook):
    def declare(path, example, personality=()):
        def register(change):
            slug = change.__name__.replace("_", "-")
            plants[slug] = Plant(path, {"model": "mock-1"} | example, personality, **{hook: change})
            return change

        return register

    return declare


def user(content):
    return {"role": "user", "content": content}


def object_of(**properties):
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def one_tool(name, **properties):
    return [{"type": "function", "function": {"name": name, "parameters": object_of(**properties)}}]


STRING, STREAM = {"type": "string"}, {"stream": True}
HELLO, RESPONSE_HELLO = {"messages": [user('Say "good morning all".')]}, {"input": 'Say "good morning all".'}
WEATHER = {"messages": [user("What is the weather in Oslo?")], "tools": one_tool("get_weather", city=STRING)}
