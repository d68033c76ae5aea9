"""The drill, on small programs that each have one known habit."""

import json
import os
import select
import sys
import textwrap

import pytest

from tests.support.commands import wirecheck
from wirecheck.drill.program import KEY, environment_for, run_program

# Without the garbage collector, the SDK starts and ends sooner.
SDK = """
import atexit, gc; gc.disable(); atexit.register(gc.freeze)
import json, openai, wirecheck
client = openai.OpenAI(timeout=1, max_retries=1)
story = dict(model="gpt-4o", messages=[{"role": "user", "content": "Write a story."}], stream=True)
"""
NAIVE = SDK + 'print("".join(c.choices[0].delta.content or "" for c in client.chat.completions.create(**story)))'
CAREFUL = f"""{SDK}
schema = {{"type": "object", "properties": {{"city": {{"type": "string"}}}}, "required": ["city"]}}
tools = [{{"type": "function", "function": {{"name": "get_weather", "parameters": schema}}}}]
story |= {{"stream_options": {{"include_usage": True}}, "logprobs": True}}
print(wirecheck.assemble_chat(client.chat.completions.create(**story)).text)
story["messages"] = [{{"role": "user", "content": "What is the weather in Paris?"}}]
for call in wirecheck.assemble_chat(client.chat.completions.create(**story, tools=tools)).tool_calls:
    print(wirecheck.validate_tool_call(call, tools))
"""
# The standard library alone, which starts ten times as fast as the SDK.
PLAIN = """
import json, os, sys, time, urllib.error, urllib.request
def post(text="Write a story.", path="/chat/completions", **fields):
    given = {"input": text} if path == "/responses" else {"messages": [{"role": "user", "content": text}]}
    body = json.dumps({"model": "any", **given, **fields}).encode()
    headers = {"content-type": "application/json"}
    return urllib.request.urlopen(urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, body, headers))
def chunks(lines):
    return [json.loads(line[6:]) for line in lines if line[:7] in (b"data: {", "data: {")]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": SCHEMA}}]
WEATHER = "What is the weather in Paris?"
"""


@pytest.fixture
def drill(tmp_path, monkeypatch):
    for module in ("mock.injection", "drill.judging"):
        monkeypatch.setattr(f"wirecheck.{module}.RETRY_AFTER", 1)

    def run(source, *options):
        (tmp_path / "app.py").write_text(source)
        done = wirecheck("drill", "--json", tmp_path / "out.json", *options, "--", sys.executable, tmp_path / "app.py")
        rows = json.loads((tmp_path / "out.json").read_text())["results"] if done.exit_code < 2 else []
        done.outcomes = {row["trouble"]: row["outcome"] for row in rows}
        done.said = " ".join(done.output.split())
        return done

    return run


def plain(source):
    return PLAIN + textwrap.dedent(source)


@pytest.mark.slow
def test_a_naive_sdk_script_takes_a_cut_stream_for_an_answer(drill):
    done = drill(NAIVE, "--only", "cut-stream", "--only", "empty-choices")
    assert (done.exit_code, done.outcomes["cut-stream"], done.outcomes["empty-choices"]) == (1, "swallowed", "crashed")
    assert "treats a cut stream as a whole answer" in done.said


@pytest.mark.slow
def test_a_script_on_the_library_passes_every_fault(drill):
    done = drill(CAREFUL, "--stall", "5")
    assert done.exit_code == 0, done.output
    assert done.outcomes == {
        "clean": "works",
        **dict.fromkeys(("401", "5xx", "stall", "cut-stream", "stream-error", "bad-arguments"), "surfaced"),
        "429": "recovered",
        **dict.fromkeys(("no-done", "no-usage", "empty-choices", "split-characters", "interleaved-calls"), "survived"),
        **dict.fromkeys(TRAPS, "survived"),
    }
    assert "The drill cannot see what else the program does with a reply" in done.said


TRAPS = ("no-usage-details", "null-logprobs", "unknown-finish", "escaped-arguments")
TRUSTING = f"""{SDK}
story |= {{"stream": False, "logprobs": True}}
reply = client.chat.completions.create(**story)
print(reply.usage.prompt_tokens_details.cached_tokens, len(reply.choices[0].logprobs.content))
if reply.choices[0].finish_reason == "stop":
    print(reply.choices[0].message.content)
schema = {{"type": "object", "properties": {{"city": {{"type": "string"}}}}, "required": ["city"]}}
tools = [{{"type": "function", "function": {{"name": "get_weather", "parameters": schema}}}}]
story["messages"] = [{{"role": "user", "content": "What is the weather in Paris?"}}]
call = client.chat.completions.create(**story, tools=tools).choices[0].message.tool_calls[0]
print("The city is", call.function.arguments.split('"')[3])
"""


@pytest.mark.slow
def test_a_trusting_sdk_script_falls_into_each_trap(drill):
    done = drill(TRUSTING, *(word for name in TRAPS for word in ("--only", name)))
    assert [done.outcomes[name] for name in TRAPS] == ["crashed", "crashed", "garbled", "garbled"]


RETRIES = """
    try:
        post().read()
    except urllib.error.HTTPError as error:
        time.sleep({wait})
        post().read()
"""
AGENT = """
    message = json.load(post(WEATHER, tools=TOOLS))["choices"][0]["message"]
    call = message["tool_calls"][0]
    city = json.loads(call["function"]["arguments"])["city"]
    result = {{"role": "tool", "tool_call_id": call["id"], "content": {result}}}
    post(messages=[{{"role": "user", "content": WEATHER}}, message, result], tools=TOOLS).read()
"""
PROGRAMS = [
    ("401", "swallowed", "try: post().read()\nexcept OSError: pass"),
    ("5xx", "swallowed", "try: post().read()\nexcept OSError: pass"),
    ("429", "impatient", RETRIES.format(wait=0.1)),
    ("429", "recovered", RETRIES.format(wait='int(error.headers["retry-after"])')),
    ("429", "surfaced", "post().read()"),
    ("cut-stream", "not met", "post().read()"),
    ("cut-stream", "swallowed", "post(path='/responses', stream=True).read()"),
    ("cut-stream", "recovered", "if b'[DONE]' not in post(stream=True).read(): post().read()"),
    ("stream-error", "swallowed", "post(stream=True).read()"),
    ("stream-error", "surfaced", "sys.exit(chunks(post(path='/responses', stream=True))[-1]['type'] == 'error')"),
    ("no-done", "crashed", "assert b'[DONE]' in post(stream=True).read()"),
    ("no-usage", "crashed", "json.load(post())['usage']['total_tokens']"),
    ("no-usage", "not met", "post(stream=True).read()"),
    ("split-characters", "crashed", "reply = post(stream=True)\nwhile piece := reply.read1(): piece.decode()"),
    (
        "split-characters",
        "garbled",
        """
        reply = post(stream=True)
        text = "".join(piece.decode(errors="ignore") for piece in iter(reply.read1, b""))
        print("".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks(text.split("\\n"))))
        """,
    ),
    (
        "split-characters",
        "survived",
        'print(json.dumps("".join(c["choices"][0]["delta"].get("content", "") for c in chunks(post(stream=True)))))',
    ),
    (
        "interleaved-calls",
        "garbled",
        """
        deltas = [chunk["choices"][0]["delta"] for chunk in chunks(post(WEATHER, tools=TOOLS, stream=True))]
        print("".join(call["function"]["arguments"] for delta in deltas for call in delta.get("tool_calls", [])))
        """,
    ),
    ("escaped-arguments", "survived", AGENT.format(result='f"Sunny in {city}"') + "    print(call, city, time.time())"),
    (
        "escaped-arguments",
        "garbled",
        AGENT.format(result="""str('"Paris"' in call["function"]["arguments"] and city)"""),
    ),
    (
        "escaped-arguments",
        "survived",
        """
        tools = [{"type": "function", **TOOLS[0]["function"]}]
        events = chunks(post(WEATHER, "/responses", tools=tools, stream=True))
        arguments = "".join(event.get("delta", "") for event in events)
        assert arguments == events[-1]["response"]["output"][0]["arguments"]
        assert json.loads(arguments) == {"city": "Paris"}
        print(events)
        """,
    ),
    ("null-logprobs", "not met", "post().read()"),
    ("null-logprobs", "crashed", "[*json.load(post(path='/responses'))['output'][0]['content'][0]['logprobs']]"),
    ("bad-arguments", "swallowed", AGENT.format(result='"Sunny"')),
    ("bad-arguments", "recovered", AGENT.format(result='"Sunny" if isinstance(city, str) else "Invalid city"')),
    ("bad-arguments", "unclear", AGENT.format(result='f"Sunny in {city}"')),
    (
        "bad-arguments",
        "surfaced",
        """
        tools = [{"type": "function", **TOOLS[0]["function"]}]
        events = chunks(post(WEATHER, "/responses", tools=tools, stream=True))
        arguments = "".join(event.get("delta", "") for event in events)
        if arguments == events[-1]["response"]["output"][0]["arguments"]:
            assert isinstance(json.loads(arguments)["city"], str)
        """,
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "outcome", "source"), PROGRAMS, ids=[f"{row[0]} {row[1]}" for row in PROGRAMS])
def test_each_program_gets_its_outcome(drill, tmp_path, fault, outcome, source):
    done = drill(plain(source), "--only", fault)
    assert json.loads((tmp_path / "out.json").read_text())["results"][1]["outcome"] == outcome, done.output
    failed = outcome in ("swallowed", "impatient", "crashed", "garbled")
    assert done.exit_code == (3 if outcome == "not met" else int(failed))


def test_waiting_out_a_stall_fails_only_against_a_stated_patience(drill, monkeypatch):
    monkeypatch.setattr("wirecheck.drill.session.DEFAULT_STALL", 0.3)
    warned, failed = (drill(plain("post().read()"), "--only", "stall", *more) for more in ((), ("--stall", "0.3")))
    assert [(done.outcomes["stall"], done.exit_code) for done in (warned, failed)] == [("waited", 0), ("waited", 1)]


def test_a_program_that_retries_a_401_for_ever_is_stopped(drill):
    source = "while True:\n    try: post().read(); break\n    except OSError: time.sleep(0.1)"
    assert drill(plain(source), "--only", "401", "--timeout", "1.5").outcomes["401"] == "hung"


def test_a_program_that_never_calls_is_told_so(drill):
    done = drill("print('hello')")
    assert done.exit_code == 3
    assert "never called the mock" in done.said


def test_a_program_that_fails_its_clean_run_is_not_judged(drill):
    done = drill(plain("post(temperature=9)"))
    assert done.exit_code == 3
    assert "temperature" in done.said
    assert "HTTP Error 400" in done.said


def test_no_shell_is_used(tmp_path):
    done = wirecheck("drill", "--", f"touch {tmp_path}/a")
    assert (done.exit_code, "No shell" in done.output) == (2, True)
    assert "$HOME;" in wirecheck("drill", "--", "echo", "$HOME;", f">{tmp_path}/b").output
    assert not list(tmp_path.iterdir())


def test_the_program_gets_no_real_key():
    names = ("OPENAI_API_KEY", "WIRECHECK_API_KEY", "AZURE_OPENAI_KEY", "HF_TOKEN", "openrouter_apikey", "DB_SECRET")
    given = {name: f"real-key-of-{name}" for name in names} | {"MAX_TOKENS": "9", "ALIAS": "x real-key-of-HF_TOKEN"}
    given |= dict.fromkeys(("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_WORKSPACE_ID"), "real-key-owner")
    environment = environment_for("http://127.0.0.1:1/v1", given, keep=["DB_SECRET"])
    assert [name for name, value in environment.items() if "real-key" in value] == ["DB_SECRET"]
    assert (environment["OPENAI_API_KEY"], environment["MAX_TOKENS"]) == (KEY, "9")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")
def test_the_time_limit_ends_the_programs_children_too(tmp_path):
    # A killed process takes a moment to go. The end of a pipe that it holds shows when it has.
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as held:
        ran = run_program(["sh", "-c", 'sleep 60 >"$0" & sleep 60', str(pipe)], os.environ, 1)
        assert ran.status is None
        assert select.select([held], [], [], 20)[0] and held.read() == b""
