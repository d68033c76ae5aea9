"""Tries what `report --settings-for` prints with the real clients, each switch on a server that calls for it."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from benchmarks.clients.configured import tool_round
from benchmarks.clients.sweep import Stage, roomy_mock, serve
from wirecheck.cli.report import command
from wirecheck.contracts.running import run_contract
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.report.client_settings.observed import CEILING
from wirecheck.report.client_settings.table import ids_in, load_table
from wirecheck.wire.runfile import dump_run
from wirecheck.wire.walking import walk

_AGENTS = ("pi", "opencode", "codex")
_SAMPLING = {"temperature": 0.5, "top_p": 0.9, "seed": 1, "presence_penalty": 0.1, "frequency_penalty": 0.1}
_SAMPLING |= {"logit_bias": {"5": 1}}
_OTHERS = {"stop": ["zz"], "store": False, "user": "u", "parallel_tool_calls": False}


class Case(NamedTuple):
    client: str
    fault: str
    """A fault of the mock's, `low-limit`, or `refuses` and the keys that are refused wherever they stand."""
    printed: str
    """What the configuration must have."""
    base: tuple[str, ...] = ()
    """The faults of the server for which the plain configuration is printed."""
    uses: dict | None = None
    """What the application asks for beyond a tool round."""


_CHAT, _THINKS = ("chat-only",), ("chat-only", "thinks-aloud")
CASES = (
    Case("pi", "store-rejected", "supportsStore"),
    Case("pi", "stream-options-rejected", "supportsUsageInStreaming"),
    Case("pi", "refuses max_completion_tokens", "maxTokensField"),
    Case("pi", "refuses strict", "supportsStrictMode"),
    Case("pi", "developer-role-rejected", "supportsDeveloperRole", uses={"reasoning": True}),
    Case("pi", "refuses reasoning_effort", "supportsReasoningEffort", uses={"reasoning": True}),
    Case("pi", "assistant-null-content-rejected", "requiresAssistantAfterToolResult", _CHAT),
    Case("pi", "refuses reasoning_content", "requiresThinkingAsText", _THINKS),
    Case("pi", "refuses eager_input_streaming", "supportsEagerToolInputStreaming", ("anthropic-only",)),
    Case("pi", "low-limit", "maxTokens"),
    Case("pi", "content-parts-rejected", "openai-responses"),
    Case("pi", "anthropic-only", "anthropic-messages"),
    Case("opencode", "stream-options-rejected", "includeUsage"),
    Case("opencode", "legal-max-tokens-refused", "max_completion_tokens"),
    Case("opencode", "refuses prompt_cache_key", "setCacheKey", ("responses-only",)),
    Case("opencode", "low-limit", '"output"'),
    Case("opencode", "empty-assistant-rejected", '"@ai-sdk/openai"'),
    Case("opencode", "anthropic-only", "@ai-sdk/anthropic"),
    Case("codex", "resp-non-function-tool-refused", "features.goals"),
    Case("codex", "refuses external_web_access", "web_search ="),
    Case("codex", "refuses summary=auto", "model_reasoning_summary"),
    Case("pydantic-ai", "chat-only", "OpenAIChatModel"),
    Case("pydantic-ai", "anthropic-only", "AnthropicModel"),
    Case("pydantic-ai", "low-limit", '"max_tokens"', ("anthropic-only",)),
    Case("pydantic-ai", "stream-options-rejected", "omit", _CHAT),
    Case("pydantic-ai", "refuses strict", "strict_tool_definition", _CHAT),
    Case("pydantic-ai", "forcing-needs-thinking-off", "forced_tool_choice", _THINKS, {"output": True}),
    Case("pydantic-ai", "refuses role=system", "system_prompt_role", _CHAT, {"system": ["Be brief."]}),
    Case("pydantic-ai", "later-system-rejected", "multiple_system", _CHAT, {"system": ["Be brief.", "Be kind."]}),
    Case("pydantic-ai", "refuses max_completion_tokens", 'max_completion_tokens"', _CHAT, {"max_tokens": 300}),
    Case("pydantic-ai", "refuses reasoning_content", "send_back_thinking", _THINKS),
    Case("pydantic-ai", f"refuses stop {' '.join(_SAMPLING)}", "seed", _CHAT, _SAMPLING | {"stop_sequences": ["zz"]}),
    Case("litellm", " ".join(["refuses", *_SAMPLING, *_OTHERS]), "- seed", _CHAT, _SAMPLING | _OTHERS),
    Case("litellm", "stream-options-rejected", "- stream_options", uses={"stream_options": {"include_usage": True}}),
    Case(
        "litellm",
        "refuses reasoning_effort",
        "- reasoning_effort",
        _CHAT,
        {"reasoning_effort": "low", "allowed_openai_params": ["reasoning_effort"]},
    ),
    Case("litellm", "refuses strict", "function.strict", _CHAT, {"function": {"strict": True}}),
    Case("litellm", "refuses role=system", "supports_system_message", _CHAT),
    Case("litellm", "consecutive-user-rejected", "ensure_alternating_roles", uses={"before": ["Hello."]}),
    Case("litellm", "chat-only", "use_chat_completions_api", uses={"responses": True}),
    Case("litellm", "refuses stream=True", "fake_stream", _CHAT),
    Case("litellm", "responses-only", "openai/responses/"),
    Case("litellm", "anthropic-only", "anthropic/"),
)


def refusing(app, names):
    """The app, behind a front that answers 400 to a request with one of these keys, or pairs of key and value."""

    async def front(scope, receive, send):
        body = await asgi.read_body(receive)
        try:
            nodes = [*walk(json.loads(body))]
        except ValueError:
            nodes = []
        found = [node.key for node in nodes if node.key in names or f"{node.key}={node.value}" in names]
        if not found:
            return await serve(app, scope, body, receive, send)
        error = {"message": f"{found[0]} is not supported.", "type": "invalid_request_error", "param": found[0]}
        await send({"type": "http.response.start", "status": 400, "headers": [(b"content-type", b"application/json")]})
        return await send(
            {"type": "http.response.body", "body": json.dumps({"error": error | {"code": None}}).encode()}
        )

    return front


def server_for(case):
    if case.fault == "low-limit":
        return create_app(case.base, seed=1, token_delay=0.0, window=200_000, output_limit=4_096)
    if case.fault.startswith("refuses "):
        return refusing(roomy_mock(*case.base), case.fault.split()[1:])
    return roomy_mock(*case.base, case.fault)


def probes_for(client, apis=None):
    """The ids of all that the client's table reads, which is a small part of a default run."""
    table = load_table(client)
    routes = [route for route in table.routes if not apis or route.api in apis]
    pairs = [(need, route) for route in routes for need in table.needs if need.applies(route, "mock-1")]
    ids = [ids_in(name, need.modes or route.modes) for need, route in pairs for name in need.probes + need.instead]
    ids += [ids_in(CEILING, route.modes) for route in routes]
    return tuple(dict.fromkeys(each for some in ids for each in some))


def printed_for(client, url, folder, apis=None):
    """Returns the command's exit status and output, for a new run on this server."""
    run = run_contract(Target(url, "mock-1", "dummy"), Options(only=probes_for(client, apis)), None)
    (folder / "run.json").write_text(dump_run(run), "utf-8")
    done = CliRunner().invoke(command, [str(folder / "run.json"), "--settings-for", client], catch_exceptions=False)
    return done.exit_code, done.stdout


def without_comments(text):
    return "\n".join(line for line in text.splitlines() if not line.lstrip().startswith(("#", "//")))


def _outcome(case, stage, url, installed, folder, plain):
    stage.app, stage.has_own_prose = server_for(case), False
    status, printed = printed_for(case.client, url, folder)
    if case.printed not in without_comments(printed):
        return False, f"{case.printed} was not printed:\n{printed}"
    outcomes, stage.has_own_prose = [], case.client in _AGENTS
    for text in (plain, printed):
        with tempfile.TemporaryDirectory(dir=installed) as home:
            outcomes.append(tool_round(case.client, installed, Path(home), text, case.uses or {}))
    (worked_before, before), (works, after) = outcomes
    if worked_before or not works:
        return False, "it works without the settings" if works else f"it fails with them:\n{printed}\n{after[-1500:]}"
    return True, f"exit status {status}; without them: {' '.join(before.split())[-110:]}"


def try_settings(clients, installed, faults=()):
    for client in clients:
        cases = [case for case in CASES if case.client == client and case.fault in (faults or [case.fault])]
        stage, plain, mended = Stage(False), {}, 0
        with running(stage) as url, tempfile.TemporaryDirectory() as folder:
            for case in cases:
                if case.base not in plain:
                    stage.app, stage.has_own_prose = roomy_mock(*case.base), False
                    plain[case.base] = printed_for(client, url, Path(folder))[1]
                is_mended, how = _outcome(case, stage, url, installed, Path(folder), plain[case.base])
                mended += is_mended
                print(
                    client,
                    case.fault,
                    case.printed,
                    "mended" if is_mended else "NOT MENDED",
                    how,
                    sep=" | ",
                    flush=True,
                )
        print(f"{client}: {mended} of {len(cases)} fail with the plain configuration, and work with the printed one")
