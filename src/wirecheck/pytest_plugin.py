"""The pytest plugin: a test for each row of a contract, and a fixture that serves the mock.

pytest loads this in every project where wirecheck is installed, so the rest of the package is imported late.
"""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pytest

import wirecheck
from wirecheck.wire.budget import DEFAULT_BUDGET, above_default, how_to_go_on

if TYPE_CHECKING:
    from wirecheck.api.judged import JudgedRun
    from wirecheck.contracts.contract import Contract
    from wirecheck.contracts.judgement import JudgedRow
    from wirecheck.report.conclusion import Conclusion, ConclusionRow

_SUFFIXES = (".wirecheck.yaml", ".wirecheck.yml")
_NOTHING_JUDGED = "No contract was judged. pytest collects files named *.wirecheck.yaml, and --wirecheck-contract."
_SHARED_FOLDER = "wirecheck_folder"
_VERDICT = "wirecheck_verdict"
_FOLDER = pytest.StashKey[TemporaryDirectory[str]]()
_OPTIONS = {
    "url": ("URL", "The endpoint that contracts are checked against. Without it, their tests are skipped."),
    "model": ("NAME", "The model to test. By default, the only model listed."),
    "embedding-model": ("NAME", "The model for embeddings. By default, the chat model."),
    "embedding-url": ("URL", "The base URL for embeddings. Another host's key is in WIRECHECK_EMBEDDING_API_KEY."),
    "api-key-env": ("NAME", "The variable that holds the key. By default, WIRECHECK_API_KEY."),
    "auth-header": ("NAME", "The header that carries the key."),
    "tokenizer": ("NAME_OR_FILE", "Compare the token counts with this tokenizer."),
    "run": ("FILE", "Judge this saved run, and send nothing."),
}


class ContractWarning(UserWarning):
    """A row with `on_failure: warn` did not pass, or a waiver is stale."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("wirecheck", "contracts for an OpenAI-compatible endpoint")
    group.addoption(
        "--wirecheck-contract",
        action="append",
        default=[],
        metavar="NAME_OR_FILE",
        help="Add a test for each row of this contract. Files named *.wirecheck.yaml are collected without it.",
    )
    for name, (metavar, text) in _OPTIONS.items():
        group.addoption(f"--wirecheck-{name}", metavar=metavar, help=text)
    budget_help = f"The most tokens that one contract may spend. By default, {DEFAULT_BUDGET}."
    group.addoption("--wirecheck-budget", type=int, metavar="TOKENS", help=budget_help)
    group.addoption(
        "--wirecheck-timeout", type=float, default=120.0, metavar="SECONDS", help="The timeout for one request."
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "wirecheck: a row of a wirecheck contract")
    if (budget := config.getoption("wirecheck_budget")) is not None and budget < 1:
        raise pytest.UsageError("--wirecheck-budget must be 1 or more")
    if config.getoption("wirecheck_run") and config.getoption("wirecheck_url"):
        unused = ContractWarning("--wirecheck-url has no effect: --wirecheck-run judges a saved run, and sends nothing")
        config.issue_config_time_warning(unused, stacklevel=2)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """pytest-xdist calls this for each worker. All get one private folder."""
    config = node.config
    if config.option.wirecheck_url:
        if _FOLDER not in config.stash:
            config.stash[_FOLDER] = TemporaryDirectory(prefix="wirecheck-")
            config.add_cleanup(config.stash[_FOLDER].cleanup)
        node.workerinput[_SHARED_FOLDER] = config.stash[_FOLDER].name


def pytest_sessionstart(session: pytest.Session) -> None:
    """A failure's curl line may hold the user's prompts, so the file of --junitxml is for its owner alone."""
    given = session.config.option
    if (given.wirecheck_url or given.wirecheck_run) and (name := getattr(given, "xmlpath", None)):
        path = Path(os.path.expandvars(name)).expanduser()
        with suppress(OSError):  # pytest itself reports a file that it cannot write.
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
            if path.is_file():
                path.chmod(0o600)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    return ContractTests.from_parent(parent, path=file_path) if file_path.name.endswith(_SUFFIXES) else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, config: pytest.Config, items: list[pytest.Item]) -> None:
    collected = {item.path.resolve() for item in items if isinstance(item, RowTest)}
    for name in dict.fromkeys(config.getoption("wirecheck_contract")):
        path = config.invocation_params.dir / name
        if path.resolve() not in collected:
            items += session.genitems(ContractTests.from_parent(session, path=path, nodeid=name, given=name))


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """Green tests do not say what a contract leaves out, so each verdict is given in full."""
    given = terminalreporter.config.option
    if not (given.wirecheck_url or given.wirecheck_run):
        return
    reports = (report for reports in terminalreporter.stats.values() for report in reports)
    properties = (pair for report in reports for pair in getattr(report, "user_properties", ()))
    if verdicts := dict.fromkeys(value for name, value in properties if name == _VERDICT):
        terminalreporter.section("wirecheck")
        terminalreporter.write_line("\n".join(verdicts))
    elif not given.collectonly:
        terminalreporter.section("wirecheck")
        terminalreporter.write_line(_NOTHING_JUDGED, yellow=True)


@pytest.fixture
def wirecheck_mock() -> Iterator[Callable[..., str]]:
    """`wirecheck_mock("seed-ignored", api_key=None, seed=None)` serves the model `mock-1` and gives its base URL."""
    from wirecheck.hosting.server import running
    from wirecheck.mock.app import create_app

    with ExitStack() as servers:

        def serve(*faults: str, api_key: str | None = None, seed: int | None = None) -> str:
            return servers.enter_context(running(create_app(faults, api_key=api_key, seed=seed)))

        yield serve


class ContractTests(pytest.File):
    """One contract. Its tests share one run, which is made when the first of them starts."""

    def __init__(self, *, given: str = "", **node: Any) -> None:
        super().__init__(**node)
        self._source = given or self.path
        self._has_given_verdict = False

    @cached_property
    def contract(self) -> "Contract":
        from wirecheck.contracts.loading import ContractError, load_contract

        try:
            return load_contract(self._source)
        except ContractError as error:
            raise self.CollectError(str(error)) from None

    def collect(self) -> Iterator[pytest.Item]:
        from wirecheck.contracts.contract import listed_ids

        self.add_marker("wirecheck")
        return iter([RowTest.from_parent(self, name=name, tests=self) for name in listed_ids(self.contract.rows)])

    def verdict_once(self, judged: "JudgedRun") -> list[tuple[str, object]]:
        """A property of the first test. Unlike any other state, it reaches --junitxml and leaves a worker of xdist."""
        if self._has_given_verdict:
            return []
        self._has_given_verdict = True
        return [(_VERDICT, "\n".join(judged.verdict_lines()))]

    @cached_property
    def outcome(self) -> "JudgedRun | str":
        """Or why there is no run."""
        from wirecheck.api.errors import AboveDefaultBudget

        saved = self.config.getoption("wirecheck_run")
        try:
            judged = self._loaded(self.config.invocation_params.dir / saved) if saved else self._shared()
        except AboveDefaultBudget as error:
            return above_default(error.planned_tokens, "--wirecheck-budget")
        except (wirecheck.UsageError, wirecheck.CannotCheck) as error:
            return str(error)
        for stale in judged.judgement.stale_waivers:
            warnings.warn(ContractWarning(f"the waiver of {stale.waiver.id} {stale.problem}"), stacklevel=1)
        return judged

    def _loaded(self, path: Path) -> "JudgedRun":
        return wirecheck.load_run(path, contract=self._source)

    def _shared(self) -> "JudgedRun":
        """Under pytest-xdist one worker makes the run and the others read it, so that the budget is spent once."""
        folder = getattr(self.config, "workerinput", {}).get(_SHARED_FOLDER)
        if sys.platform == "win32" or not (folder and Path(folder).is_dir()):
            return self._check()
        import fcntl

        path = Path(folder, sha256(self.nodeid.encode()).hexdigest())
        with path.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if path.exists():
                return self._loaded(path)
            judged = self._check()
            judged.save(path)
            return judged

    def _check(self) -> "JudgedRun":
        from wirecheck.wire.run import Stop

        given = self.config.option
        judged = wirecheck.check(
            given.wirecheck_url,
            model=given.wirecheck_model,
            contract=self._source,
            api_key_env=given.wirecheck_api_key_env,
            auth_header=given.wirecheck_auth_header or "Authorization",
            embedding_model=given.wirecheck_embedding_model,
            embedding_url=given.wirecheck_embedding_url,
            tokenizer=given.wirecheck_tokenizer,
            budget=given.wirecheck_budget,
            timeout=given.wirecheck_timeout,
        )
        if judged.stopped is Stop.INTERRUPTED:
            raise KeyboardInterrupt
        return judged


class RowTest(pytest.Item):
    def __init__(self, *, tests: ContractTests, **node: Any) -> None:
        super().__init__(**node)
        self._tests = tests

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def runtest(self) -> None:
        from wirecheck.contracts.judgement import RowState
        from wirecheck.wire.text import inert

        given = self.config.option
        if given.wirecheck_url is None and given.wirecheck_run is None:
            pytest.skip("no endpoint to check: give --wirecheck-url or --wirecheck-run")
        if isinstance(judged := self._tests.outcome, str):
            pytest.fail(inert(f"could not tell: {judged}"), pytrace=False)
        self.user_properties += self._tests.verdict_once(judged)
        conclusion, judgement = judged.conclusion, judged.judgement
        row = next((row for row in judgement.listed if row.id == self.name), None)
        if self._tests.contract.without_chat and "chat" in judged.absent:
            # The tests were named before the server was known, so those for chat stand for the rows of its own API.
            row = row or min(judgement.listed, key=lambda row: row.state.rank, default=None)
        if judgement.caveat and row is None:
            pytest.fail(inert(f"could not tell: {judgement.caveat}"), pytrace=False)
        if row is None:
            pytest.skip("the saved run leaves this row out: it was made with --only, --skip or --mode")
        found = conclusion.found_in(row)
        failing = [each for each in found if each.state in (RowState.FAILED, RowState.UNDECIDED)]
        if judgement.caveat and not failing:
            failing = [each for each in found if not each.judged.decided][:1]
        if failing:
            pytest.fail("\n\n".join(self._failure(each, conclusion) for each in failing), pytrace=False)
        for warned in (each.judged for each in found if each.state == RowState.WARNED):
            fallback = inert(f". Fallback: {warned.fallback}") if warned.fallback else ""
            warnings.warn(ContractWarning(_seen(warned) + fallback), stacklevel=1)
        if row.state is RowState.WAIVED:
            pytest.xfail("; ".join(inert(f"{each.waiver.note} ({_seen(each)})") for each in row.found if each.waiver))
        if row.state is RowState.UNCHECKED:
            pytest.skip(_seen(row.found[0]))

    def _failure(self, shown: "ConclusionRow", conclusion: "Conclusion") -> str:
        from wirecheck.contracts.judgement import RowState
        from wirecheck.wire.curl import curl_line, key_variable_of
        from wirecheck.wire.run import Stop
        from wirecheck.wire.text import inert

        row, run, trace = shown.judged, conclusion.digest.run, conclusion.trace_of(shown)
        lines = [_seen(row) if row.state is RowState.FAILED else f"could not tell: {_seen(row)}"]
        said = {
            "accepted": ", ".join(row.accepts),
            "needed because": row.why,
            "fallback": row.fallback,
            "expected": trace.expected,
            "recorded": trace.recorded,
            "compare": trace.command,
        }
        lines += [inert(f"{label}: {text}") for label, text in said.items() if text]
        treated = [at for at in row.exchanges if not (row.result and at in row.result.controls)]
        variable = self.config.option.wirecheck_api_key_env or "WIRECHECK_API_KEY"
        deciding = (row.result and row.result.deciding[:1]) or treated[-1:]
        lines += [curl_line(run.exchanges[at].request, key_variable_of(run.exchanges[at], variable)) for at in deciding]
        if run.stopped is Stop.BUDGET and row.state is not RowState.FAILED:
            lines.append(how_to_go_on("--wirecheck-budget"))
        return "\n".join(lines)


def _seen(row: "JudgedRow") -> str:
    from wirecheck.wire.text import inert

    return inert(f"{row.id} is {row.outcome}: {row.summary}")
