"""Verdicts, cost and time on the mock as a hosted endpoint.

python -m benchmarks.hosted providers [--seeds 5]   whole runs on each imitation in tests/faults/hosted.py
python -m benchmarks.hosted faults [--every 1]      each fault on a model that thinks, with the probes that show it
python -m benchmarks.hosted speed                   a model that thinks, at 60 tokens a second
python -m benchmarks.hosted pace                    15 requests a minute, with no retry-after; half an hour
"""

import argparse
from collections import Counter

from tests.faults.expected import EXPECTED, NO_RUN
from tests.faults.hosted import CONTRACTS_FAIL, HOSTED, PROVIDERS
from tests.faults.truth import KEY, check, decided, missed, wrong
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.running import run_contract
from wirecheck.engine.check import run_check
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.mock.call import Stage
from wirecheck.mock.faults import FAULTS
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import GENERATING, at

THINKER = "thinks-at-length"
FOR_WANT_OF_A_WITNESS = ("needs_steady_prompt", "needs_fresh_reply", "needs_counts")


def judged(names, contract, seed):
    with running(create_app(names, api_key=KEY, seed=seed, token_delay=0)) as url:
        run = run_contract(Target(url, "mock-1", KEY, use_proxy=False), Options(), load_contract(contract))
    return judge(run, load_contract(contract)).state


def providers(options):
    for title in options.names or PROVIDERS:
        names, tally = PROVIDERS[title].split(), Counter()
        effects = [EXPECTED[name] for name in names]
        for seed in range(options.seeds):
            run = check(names, *effects, seed=seed)
            wholes = [result for result in run.results if not result.is_part]
            tally.update(
                decided=len(decided(run)),
                wrong=len(untrue := wrong(run, *effects)),
                inconclusive=sum(result.verdict == "inconclusive" for result in wholes),
                no_witness=sum(result.reason in FOR_WANT_OF_A_WITNESS for result in wholes),
                requests=run.cost.requests // options.seeds,
                output=run.cost.output_tokens // options.seeds,
            )
            for result in untrue:
                print(f"  seed {seed}: {result.id} is {result.verdict}: {result.summary[:100]!a}")
            for contract in ("basic", "agent"):
                truth = "fails" if contract in CONTRACTS_FAIL.get(title, ()) else "holds"
                if (state := judged(names, contract, seed)) != truth:
                    tally["misjudged"] += 1
                    print(f"  seed {seed}: {contract} {state}")
        print(f"{title}: {dict(tally)}", flush=True)


def faults(options):
    names = [name for name, each in FAULTS.items() if each.kind == "fault" and name not in {*NO_RUN, *HOSTED}]
    names = [name for name in names if EXPECTED[name].verdicts and not (EXPECTED[name].deep or EXPECTED[name].timeout)]
    tally = Counter()
    for name in options.names or names[:: options.every]:
        effects = EXPECTED[name], EXPECTED[THINKER]
        run = check([name, THINKER], *effects, only=tuple(effects[0].verdicts))
        unseen = [each for each in missed(run, effects[0]) if each in effects[0].verdicts]
        untrue = [result.id for result in wrong(run, *effects)]
        tally.update(faults=1, with_a_miss=bool(unseen), with_a_wrong_verdict=bool(untrue))
        for result in filter(None, map(run.result, dict.fromkeys([*unseen, *untrue[:1]]))):
            print(f"  {name}: {result.id} is {result.verdict}: {result.summary[:110]!a}", flush=True)
    print(dict(tally))


def speed(_):
    @declaring("endpoint", "personality")("sixty-a-second", "Writes 60 tokens a second.")
    @at(Stage.BYTES, GENERATING)
    def _(call):
        call.frames = [call.outcome.completion_tokens / 60, *call.frames]

    notices = []
    with running(create_app([THINKER, "sixty-a-second"], api_key=KEY, seed=1)) as url:
        target = Target(url, "mock-1", KEY, use_proxy=False)
        run = run_check(target, on_progress=lambda progress: notices.append(progress.notices))
    print(run.cost, *notices[-1], sep="\n")


def pace(_):
    clean, run = check([]), check(["fifteen-a-minute"])
    refused = sum(exchange.response.status == 429 for exchange in run.exchanges)
    changed = [result.id for result in run.results if result.verdict != clean.result(result.id).verdict]
    print(
        f"{refused} of {len(run.exchanges)} requests refused in {run.cost.seconds:.0f} s; verdicts changed: {changed}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["providers", "faults", "speed", "pace"])
    parser.add_argument("names", nargs="*", help="only these providers or faults")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--every", type=int, default=1, help="take every Nth fault")
    arguments = parser.parse_args()
    globals()[arguments.what](arguments)
