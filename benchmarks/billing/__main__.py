"""Measures how often padding of 10% is found, and whether honest counts raise an alarm.

python -m benchmarks.billing padding       in front of the mock
python -m benchmarks.billing llama         in front of the lab's llama-server
python -m benchmarks.billing tokenizers    public tokenizers; needs the extra `tokenizers` and huggingface.co
python -m benchmarks.billing hosted        the imitations of hosted providers
"""

import sys

from benchmarks.billing.relay import AUDIT, Upstream, audit, padding
from tests.faults.hosted import PROVIDERS
from wirecheck.engine.tokenizers import load_tokenizer
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app

SEEDS = range(20)
LLAMA = Upstream("http://127.0.0.1:18080/v1", "smol", "sk-lab-key")
CHAT = ("chat", "chat-stream")


def alarms(results):
    return [f"{name}: {result.summary}" for name, result in results.items() if result.differs]


def show(title, results):
    undecided = [name for name, result in results.items() if not result.verdict.decided]
    print(f"{title}: {len(results)} checks, alarms {alarms(results)}, undecided {undecided}", flush=True)


def measure_padding(upstream, **how):
    for field, probe in (("prompt_tokens", AUDIT[0]), ("completion_tokens", AUDIT[1])):
        factors, blamed = [], 0
        for seed in SEEDS:
            results = audit(padding(upstream, field, 1.1, seed, **how), upstream.model, modes=CHAT)
            own = [results.pop(f"{probe}@{mode}") for mode in CHAT]
            if all(result.reason.endswith("_padded") for result in own):
                factors.append(own[0].facts["factor"])
            blamed += bool(alarms(results))
        span = f"{min(factors, default=0)} to {max(factors, default=0)}"
        print(f"{field} + 10%: found in {len(factors)} of {len(SEEDS)}, factor {span}, another blamed in {blamed}")
    honest = (audit(padding(upstream, "prompt_tokens", 1, seed, **how), upstream.model, modes=CHAT) for seed in SEEDS)
    passed = sum(all(result.verdict == "honoured" for result in results.values()) for results in honest)
    print(f"no padding: all honoured in {passed} of {len(SEEDS)}")


def measure_tokenizers(upstream):
    from benchmarks.billing.public import PUBLIC, counting, template_of

    for name, other in zip(PUBLIC, (*PUBLIC[-2:], *PUBLIC[:-2]), strict=True):
        tokenizer, template = load_tokenizer(name), template_of(name)
        app = counting(upstream, tokenizer, template)
        print(f"{name}, with {'its own' if template else 'a plain'} template")
        show("  default", audit(app, upstream.model, modes=CHAT[:1]))
        show("  thorough", audit(app, upstream.model, modes=CHAT[:1], thorough=True))
        show("  --tokenizer", audit(app, upstream.model, modes=CHAT[:1], tokenizer=tokenizer))
        show(f"  --tokenizer {other}", audit(app, upstream.model, modes=CHAT[:1], tokenizer=load_tokenizer(other)))


def main(what):
    if what == "llama":
        measure_padding(LLAMA, own_template=False)
    elif what == "hosted":
        for name, faults in PROVIDERS.items():
            show(name, audit(create_app(faults.split(), seed=1, token_delay=0), "mock-1"))
    else:
        with running(create_app((), seed=1, token_delay=0)) as url:
            {"padding": measure_padding, "tokenizers": measure_tokenizers}[what](Upstream(url, "mock-1"))


if __name__ == "__main__":
    if sys.argv[1:] not in (["padding"], ["llama"], ["tokenizers"], ["hosted"]):
        sys.exit(__doc__)
    main(sys.argv[1])
