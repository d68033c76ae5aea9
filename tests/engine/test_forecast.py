"""The range that a run announces, against what it spends."""

import json

import pytest

from tests.support.endpoints import KEY, endpoint
from wirecheck.engine.check import run_check
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.experiment.prompts import padding


@pytest.mark.slow
def test_a_narrow_run_with_tools_allows_for_the_template_that_explains_them():
    def with_template(seen):
        body = seen.fields
        if body.get("tools"):
            body["messages"].insert(0, {"role": "system", "content": padding(300)})
            seen.body = json.dumps(body).encode()

    options, progress = Options(only=("tools.call", "tools.choice_*"), modes=("chat", "chat-stream")), []
    with endpoint(front=with_template, token_delay=0) as served:
        run = run_check(Target(served.url, "mock-1", KEY), options, on_progress=progress.append)
    low, high = dict(progress[-1].notices)["expects"]["input_tokens"]
    assert low < run.cost.input_tokens < high < 5 * run.cost.input_tokens
