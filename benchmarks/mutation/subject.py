"""A recording, its derived contract, and what that contract says of each mutant."""

import lzma
import re
from collections.abc import Iterator
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from random import Random
from typing import NamedTuple

from click.testing import CliRunner

from benchmarks.mutation.clients import recording_of
from benchmarks.mutation.mutants import Mutant, mutants_of
from benchmarks.mutation.naming import Names
from benchmarks.mutation.server import CLEAN, served, serving
from benchmarks.mutation.traffic import Recorded, ask
from wirecheck.cli.contract import init
from wirecheck.contracts.judgement import Judgement, RowState, State
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.running import run_contract
from wirecheck.engine.diagnosis import CannotCheck
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.traffic import read_traffic
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.run import Run

OWN_RECORDINGS = sorted((Path(__file__).parent / "recordings").glob("*.xz"))

_TIME = re.compile(rb'"(?:created|\w+_at)": ?\d+')


class Outcome(StrEnum):
    FAILED = "failed"
    UNDECIDED = "undecided"
    WARNED = "warned"
    NOT_TESTED = "not tested"
    SILENT = "HELD IN SILENCE"


class Trial(NamedTuple):
    mutant: Mutant
    outcome: Outcome
    said: str = ""


class Subject:
    def __init__(self, source: Path, scratch: Path) -> None:
        """`source` is a recording, one packed with xz, or a file of `../shared/clients`."""
        self.name = source.name.removesuffix(".xz").removesuffix(".jsonl").removesuffix(".json")
        self._path, self._contract_path = scratch / f"{self.name}.jsonl", scratch / f"{self.name}.yaml"
        if source.suffix == ".xz":
            self._path.write_bytes(lzma.decompress(source.read_bytes()))
        elif source.suffix == ".json":
            self._path.write_bytes(recording_of(source))
        else:
            self._path = source
        exchanges = [Recorded(each) for each in read_traffic([self._path]) if isinstance(each, Exchange)]
        self.recording = [each for each in exchanges if each.api and each.exchange.response.status == 200]
        self.models = [*dict.fromkeys(each.body["model"] for each in self.recording)]
        self.mutants = mutants_of(self.recording)
        self._names = Names(mutant.place for mutant in self.mutants)
        self._clean_replies: dict[str, list[bytes | None]] = {}

    @cached_property
    def contract_text(self) -> str:
        result = CliRunner().invoke(init, ["--from", str(self._path)], catch_exceptions=False)
        if result.exit_code:
            raise RuntimeError(f"No contract was derived from {self.name}: {result.output}")
        return result.stdout

    @cached_property
    def clean(self) -> tuple[Run, Judgement]:
        return self._run(CLEAN)

    @property
    def allowed_tokens(self) -> int:
        """Ten times the longest recorded request of each API, plus 40,000."""
        longest: dict[str, int] = {}
        for each in self.recording:
            longest[each.api] = max(longest.get(each.api, 0), each.input_tokens)
        return 10 * sum(longest.values()) + 40_000

    def shuffled(self, seed: int, pattern: str = "") -> list[Mutant]:
        """A mutant's rank depends on its name alone, so that a sample stays the same when others are added."""
        chosen = (mutant for mutant in self.mutants if re.search(pattern, mutant.name))
        return sorted(chosen, key=lambda mutant: Random(f"{seed} {self.name} {mutant.name}").random())

    def is_inert(self, mutant: Mutant) -> bool:
        """It answers every recorded request as the clean mock does, so it is no mutant of this traffic."""
        if mutant.on_reply or mutant.action == "refuse":
            return False
        if mutant.api not in self._clean_replies:
            self._clean_replies[mutant.api] = [*self._replies(CLEAN, mutant.api)]
        pairs = zip(self._clean_replies[mutant.api], self._replies(mutant, mutant.api), strict=True)
        return all(clean is not None and clean == mutated for clean, mutated in pairs)

    def trial(self, mutant: Mutant) -> Trial:
        try:
            _, judgement = self._run(mutant)
        except CannotCheck as error:
            return Trial(mutant, Outcome.UNDECIDED, f"no run was possible: {error}")
        return self.scored(mutant, judgement, self.clean[1])

    def scored(self, mutant: Mutant, judgement: Judgement, clean: Judgement) -> Trial:
        if judgement.state is State.FAILS:
            return Trial(mutant, Outcome.FAILED, _sentences(judgement, RowState.FAILED)[0])
        if judgement.state is State.UNDECIDED:
            return Trial(mutant, Outcome.UNDECIDED, judgement.caveat or _sentences(judgement, RowState.UNDECIDED)[0])
        usual = _sentences(clean, RowState.WARNED)
        warnings = [each for each in _sentences(judgement, RowState.WARNED) if each not in usual]
        left_out = [each.what for each in judgement.not_tested]
        for outcome, sentences in ((Outcome.WARNED, warnings), (Outcome.NOT_TESTED, left_out)):
            for sentence in sentences:
                if self._names.is_named(mutant.place, sentence):
                    return Trial(mutant, outcome, sentence)
        unmatched = [*warnings, *(each.what for each in judgement.not_tested if each not in clean.not_tested)]
        return Trial(mutant, Outcome.SILENT, f"(it did not name this: {'; '.join(unmatched)})" if unmatched else "")

    @cached_property
    def _contract(self):
        self._contract_path.write_text(self.contract_text, encoding="utf-8")
        return load_contract(self._contract_path)

    def _run(self, mutant: Mutant) -> tuple[Run, Judgement]:
        model = next((each.body["model"] for each in self.recording if each.api != "embeddings"), self.models[0])
        embedder = next((each.body["model"] for each in self.recording if each.api == "embeddings"), "")
        with served(mutant, self.models) as url:
            target = Target(url, model, "sk-mutation", embedding_model=embedder, use_proxy=False)
            run = run_contract(target, Options(), self._contract)
        return run, judge(run, self._contract)

    def _replies(self, mutant: Mutant, api: str) -> Iterator[bytes | None]:
        """Each server has the same seed, so only the clock tells two equal replies apart. None is a refusal."""
        server = serving(mutant, self.models, paced=False)
        for each in self.recording:
            if each.api == api:
                response = ask(server, each.exchange.request).exchange.response
                yield _TIME.sub(b"", response.body) if response.status == 200 else None


def _sentences(judgement: Judgement, state: RowState) -> list[str]:
    return [
        f"{row.id}: {row.summary} {row.finding.place if row.finding else ''}".strip()
        for row in judgement.rows_in(state)
    ]
