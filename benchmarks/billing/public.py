"""An honest server whose counts are those of a public tokenizer, with its own chat template if it has one."""

import json
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from huggingface_hub import hf_hub_download
from jinja2.sandbox import ImmutableSandboxedEnvironment

from benchmarks.billing.relay import ask, relay
from benchmarks.blind.front import Reply

PUBLIC = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolLM3-3B",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
)
_PLAIN = "{{ tools or '' }}{% for each in messages %}{{ each.role }}: {{ each.content }}\n{% endfor %}assistant:"


def template_of(name):
    """None where the model has none."""
    with suppress(OSError):
        return Path(hf_hub_download(name, "chat_template.jinja")).read_text()
    with suppress(OSError):
        return json.loads(Path(hf_hub_download(name, "tokenizer_config.json")).read_text()).get("chat_template")


def counting(upstream, tokenizer, template):
    """The upstream writes the text. It is cut at the limit and counted here, with one token for the end of a turn."""
    # Transformers has a tag of its own, which marks the assistant's words for training.
    source = (template or _PLAIN).replace("endgeneration", "endif").replace(" generation ", " if true ")
    render = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(source).render

    def answer(request):
        limit = request.pop("max_tokens")
        request.pop("logprobs", None)
        reply = Reply.read(ask(upstream, json.dumps(request)))
        if reply.status != 200:
            return reply
        choice = reply.choices[0]
        openings = [*accumulate((choice["message"]["content"] or "").split(" "), "{} {}".format)]
        text = [each for each in ["", *openings] if tokenizer.count(each) <= limit][-1]
        written = tokenizer.count(text) + 1
        if text != openings[-1] or written > limit:
            choice["message"]["content"], choice["finish_reason"], written = text, "length", limit
        prompt = render(**request, add_generation_prompt=True, strftime_now=lambda _: "01 January 2027")
        read = tokenizer.count(prompt)
        reply.body["usage"] = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        return reply

    return relay(answer)
