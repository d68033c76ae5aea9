"""What a check costs on the clean mock, and what concurrency gains."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.outside import WIRECHECK, counted, mock, timed
from tests.support.endpoints import endpoint, error
from wirecheck.wire.runfile import load_run

OTHER_APIS = ("/responses", "/messages", "/embeddings")
TEN_ROWS = """endpoint.chat params.max_tokens params.stop params.temperature messages.system structured.json_schema
tools.call tools.round_trip stream.basic stream.include_usage"""


def verdicts(path):
    return {result.id: result.verdict for result in load_run(path.read_bytes()).results if not result.is_part}


def main():
    with TemporaryDirectory() as name:
        saved, contract = Path(name, "run.json"), Path(name, "ten.yaml")
        contract.write_text("rows:\n" + "".join(f"  - probe: {probe}\n" for probe in TEN_ROWS.split()))
        with mock() as url:
            for label, options in {
                "default": [],
                "--quick": ["--quick"],
                "--deep": ["--deep"],
                "ten rows": ["--contract", contract],
            }.items():
                spent = counted(url, lambda front, more=options: [WIRECHECK, "check", front, "--json", saved, *more])
                decided = sum(verdict.decided for verdict in verdicts(saved).values())
                reported = load_run(saved.read_bytes()).cost
                print(
                    f"{label:9} {decided:3} probes decided: {spent}; its own count, with streams estimated: {reported}"
                )
        with endpoint(front=lambda seen: seen.path.endswith(OTHER_APIS) and error(404)) as served:
            print(f"with chat alone: {served.check().cost}")
        with mock("--latency", 0.2) as url:
            seconds, results = {}, {}
            for concurrency in (1, 8):
                seconds[concurrency] = timed([WIRECHECK, "check", url, "--concurrency", concurrency, "--json", saved])
                results[concurrency] = verdicts(saved)
                del results[concurrency]["endpoint.isolation"]  # It needs company.
        print(
            f"200 ms of latency: {seconds[1]:.1f} s at concurrency 1, {seconds[8]:.1f} s at 8, "
            f"{seconds[1] / seconds[8]:.1f} times as fast; same verdicts: {results[1] == results[8]}"
        )


if __name__ == "__main__":
    main()
