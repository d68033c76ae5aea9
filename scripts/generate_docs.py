"""Writes four of the pages under docs/reference/ from the declarations in the source.

python scripts/generate_docs.py            write them
python scripts/generate_docs.py --check    exit 1 if one is stale
"""

import argparse
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from wirecheck.experiment.declaration import Probe, Tier
from wirecheck.mock.faults import FAULTS
from wirecheck.probes.catalogue import PROBES, modes_of
from wirecheck.proxy.repairs.catalogue import REPAIRS
from wirecheck.report import mdtext as md
from wirecheck.report.sources import expectations_by_vendor
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.vocabulary import LAYERS

REFERENCE = Path(__file__).resolve().parent.parent / "docs" / "reference"
_NOTICE = "<!-- Written by scripts/generate_docs.py. Change the declaration in the source, and run it again. -->"
_TIERS = {Tier.QUICK: "by default, and with `--quick`", Tier.DEFAULT: "by default", Tier.DEEP: "with `--deep`"}
_KINDS = {
    "fault": ("Faults", "Each departs from what OpenAI does."),
    "personality": ("Personalities", "Correct but awkward servers, which must not lead a probe to a wrong verdict."),
    "oddity": ("Legal oddities", "Unusual forms that a client has to take. None is reported as an error."),
}


def probes() -> Iterator[str]:
    yield "# Probes"
    yield (
        f"The {len(PROBES)} experiments of `wirecheck check`. An id works in `--only`, `--skip`, a contract and "
        "`wirecheck explain`. A part's id is its probe's id, a dot and its name. A feature is tested in each of its "
        "modes, and `ID@MODE` names it in one. A probe of the wire runs once."
    )
    yield _contents(PROBES.values())
    for layer, listed in _by_layer(PROBES.values()).items():
        yield f"## {layer}"
        for probe in listed:
            yield f"### `{probe.id}`"
            yield md.prose(probe.title)
            yield _facts(
                {
                    "Method": md.prose(probe.method),
                    **{f"At {name}": md.prose(said) for name, said in expectations_by_vendor(probe).items()},
                    "Modes" if probe.uses else "Runs once, in": ", ".join(map(md.code, modes_of(probe))),
                    "Parts": ", ".join(_part(probe, part) for part in probe.parts),
                    "Runs": _runs(probe),
                    "Impact": md.prose(probe.impact),
                    "In the application": md.prose(probe.remedy),
                    "On the server": md.prose(probe.fix),
                }
            )


def _runs(probe):
    return _TIERS[probe.tier] + "".join(f"; `{part}` also with `--quick`" for part in probe.quick_parts)


def _part(probe: Probe, part: str) -> str:
    modes = modes_of(probe, part)
    return md.code(part) + ("" if modes == modes_of(probe) else f" (only {', '.join(modes)})")


def rules() -> Iterator[str]:
    yield "# Rules"
    yield (
        f"The {len(RULES)} rules that every exchange goes through, live or recorded. An `error` breaks a real client "
        "or loses data. A `warning` marks something that OpenAI does otherwise, and a `note` something legal."
    )
    yield _contents(RULES.values())
    for layer, listed in _by_layer(RULES.values()).items():
        yield f"## {layer}"
        for rule in listed:
            yield f"### `{rule.id}`"
            yield f"**{rule.severity}:** {md.prose(rule.title)}. {md.prose(rule.explanation)}"
            advice = {"In the application": md.prose(rule.remedy), "On the server": md.prose(rule.fix)}
            yield _facts({"Breaks": ", ".join(rule.hurts), **advice})


def faults() -> Iterator[str]:
    yield "# Faults of the mock"
    yield "Switch one on with `wirecheck mock --fault NAME`. The flag can be repeated."
    for kind, (heading, meaning) in _KINDS.items():
        by_layer = _by_layer(fault for fault in FAULTS.values() if fault.kind == kind)
        rows = [(md.code(each.name), layer, md.prose(each.summary)) for layer in by_layer for each in by_layer[layer]]
        yield from (f"## {heading} ({len(rows)})", meaning, md.table(("Name", "Layer", "What the mock does"), rows))


def repairs() -> Iterator[str]:
    yield "# Repairs"
    yield (
        "[`wirecheck proxy --repair`](proxy.md#repairs) makes these changes to requests and replies. `--from` and "
        "`--force-tools` add to them. To turn one off, give `--no-repair NAME`."
    )
    rows = ((md.code(each.name), md.prose(each.summary), md.prose(each.when)) for each in REPAIRS.values())
    yield md.table(("Name", "What it does", "When"), rows)


def pages() -> dict[str, str]:
    return {f"{page.__name__}.md": md.document([_NOTICE, *page()]) for page in (probes, rules, faults, repairs)}


def _by_layer(declared: Iterable[Any]) -> dict[str, list[Any]]:
    grouped: dict[str, list[Any]] = {layer: [] for layer in LAYERS}
    for each in declared:
        grouped[each.layer].append(each)
    return {layer: listed for layer, listed in grouped.items() if listed}


def _contents(declared: Iterable[Any]) -> str:
    return " · ".join(f"[{layer}](#{layer}) ({len(listed)})" for layer, listed in _by_layer(declared).items())


def _facts(facts: Mapping[str, str]) -> str:
    return "\n".join(f"- **{name}:** {words}" for name, words in facts.items() if words)


def main(arguments: list[str], folder: Path = REFERENCE) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--check", action="store_true", help="write nothing; exit 1 if a page is stale")
    checking = parser.parse_args(arguments).check
    wanted = {folder / name: text for name, text in pages().items()}
    stale = [path for path, text in wanted.items() if not path.exists() or path.read_text(encoding="utf-8") != text]
    for path in stale:
        if checking:
            print(f"docs/reference/{path.name} is stale: run python scripts/generate_docs.py", file=sys.stderr)
        else:
            folder.mkdir(parents=True, exist_ok=True)
            path.write_text(wanted[path], encoding="utf-8", newline="\n")
            print(f"wrote docs/reference/{path.name}")
    return int(checking and bool(stale))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
