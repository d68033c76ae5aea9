"""Writes a choice as one file in the client's format. All that is not a setting is a comment."""

import json
import re
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from string import Template

from wirecheck.contracts.judgement import State
from wirecheck.report.client_settings.choosing import ChosenSetting, ClientRemark, choices
from wirecheck.report.client_settings.observed import OVERFLOW, ObservedRuns, proxy_advice
from wirecheck.report.client_settings.table import load_table
from wirecheck.report.entries import listed
from wirecheck.wire.modes import MODES
from wirecheck.wire.run import Result, Run
from wirecheck.wire.text import counted, one_line, quoted
from wirecheck.wire.vocabulary import Verdict

KEY_VARIABLE = "WIRECHECK_API_KEY"
_WIDTH = 116
_MOST_NAMED = 8
_LONGEST_REMARK = 700


class CannotWrite(ValueError):
    """The runs give no configuration; the message says why."""


class ClientSettings:
    def __init__(self, client: str, runs: Sequence[Run], files: Sequence[str]) -> None:
        """`files` has the runs' names, for the commands that are shown."""
        if len({(run.target.base_url, run.target.model) for run in runs}) > 1:
            raise CannotWrite("these runs are of different endpoints or models. Give runs of one endpoint and model")
        if not (runs[0].target.base_url and runs[0].target.model):
            raise CannotWrite("this run names no endpoint and model. Give one that `wirecheck check --json` saved")
        self._client, self._files = client, files
        self._table, self._runs = load_table(client), ObservedRuns(runs)
        self.choice, *self._others = choices(self._table, self._runs)
        self._url = self._runs.url(self.choice.route.modes)
        for text in (self._url, self._runs.target.model):
            if not text.isprintable() or any(mark in text for mark in self._table.expands):
                raise CannotWrite(f"{quoted(text)} has characters that {self._table.title} does not read as plain text")

    @property
    def state(self) -> State:
        if self.choice.state is State.FAILS and any(each.state is not State.FAILS for each in self._others):
            return State.UNDECIDED
        return self.choice.state

    @property
    def verdict(self) -> str:
        title = self._table.title
        if self.state is State.HOLDS:
            return f"{title} works on this server with these settings, as far as the run shows."
        if self.state is State.FAILS:
            return f"{title} does not work on this server, or only in part, even with these settings."
        if [*self.choice.doubts] == [OVERFLOW] and not (self.choice.untested or self.choice.faults):
            return f"It is not known whether the context window is large enough for {title}. Everything else passed."
        return f"It is not known whether {title} works on this server. These settings are not confirmed."

    @property
    def text(self) -> str:
        return "\n".join([*self._heading(), "", *self._body()])

    def _comment(self, text: str, indent: str = "", lead: str = "", *, wrap: bool = True) -> Iterator[str]:
        text = one_line(text, _LONGEST_REMARK if wrap else None)
        for mark in self._table.expands:
            text = text.replace(mark, f"{mark[:-1]} {mark[-1]}")
        start = f"{indent}{self._table.comment} "
        wrapper = textwrap.TextWrapper(
            _WIDTH, start + lead, start + " " * len(lead), break_long_words=False, break_on_hyphens=False
        )
        yield from wrapper.wrap(text) if wrap and text else [(start + lead + text).rstrip()]

    def _heading(self) -> Iterator[str]:
        table, choice = self._table, self.choice
        yield from self._comment(self.verdict)
        yield from self._comment(f"Written for {table.title} {table.version}. {table.paste}.")
        yield from self._comment(f"Put the key in the variable {KEY_VARIABLE}, or any text if the server needs none.")
        doubts = [*choice.doubts.values()]
        if choice.untested:
            doubts.append(ClientRemark(f"The run did not test {_some(choice.untested)}."))
        if choice.state is State.FAILS:
            untried = (each.route.name for each in self._others if each.state is not State.FAILS)
            doubts += [ClientRemark(f"{name} may work. The run does not show it.") for name in untried]
        notes = [*choice.notes.values()]
        if options := [each for each in choice.untested_options if not each.startswith(OVERFLOW)]:
            notes.append(ClientRemark(f"The run did not decide {_some(options)}."))
        yield from self._section("No setting fixes this:", [*choice.faults.values()])
        yield from self._section("Not known:", doubts)
        yield from self._section("Notes:", notes)
        if commands := self._commands():
            yield from self._comment("")
            yield from self._comment(
                "To test what is missing, run this with the key and the other options of the first run:"
            )
            for command in commands:
                yield from self._comment(command, lead="  ", wrap=False)

    def _section(self, heading: str, remarks: list[ClientRemark]) -> Iterator[str]:
        if remarks:
            yield from self._comment("")
            yield from self._comment(heading)
        for remark in remarks:
            yield from self._comment(remark.text, lead="- ")
            if remark.source and remark.run and (advice := proxy_advice(remark.source, remark.run)):
                yield from self._comment(advice, lead="  ")

    def _commands(self) -> list[str]:
        choice, target = self.choice, self._runs.target
        sources = [each.source for each in choice.doubts.values()]
        missing = choice.untested + [
            each.id for each in sources if isinstance(each, Result) and each.verdict is Verdict.INCONCLUSIVE
        ]
        if self.state is not choice.state:
            missing += [name for each in self._others for name in each.untested]
        checks = {}
        if missing:
            missing += [each for each in choice.untested_options if not each.startswith(OVERFLOW)]
            only = [word for name in dict.fromkeys(missing) for word in ("--only", name)]
            checks["more"] = only if len(missing) <= _MOST_NAMED else []
        contract = next((route.contract for route in self._table.routes if route.contract), "")
        if choice.needs_window and contract and choice.route.contract:
            checks["window"] = ["--contract", contract, "--only", f"profile.{contract}-window"]
        elif OVERFLOW in choice.untested_options:
            # The search for the window is made without streams.
            checks["window"] = ["--deep", "--only", OVERFLOW, "--mode", MODES[choice.route.modes[0]].unstreamed.name]
        files = {name: self._new_file(name) for name in checks}
        start = ["wirecheck", "check", target.base_url, "--model", target.model]
        commands = [[*start, *flags, "--json", files[name]] for name, flags in checks.items()]
        if commands:
            commands.append(["wirecheck", "report", *self._files, *files.values(), "--settings-for", self._client])
        return [shlex.join(command) for command in commands]

    def _new_file(self, name: str) -> str:
        while any(file.endswith(f"{name}.json") for file in self._files):
            name += "2"
        return f"{name}.json"

    def _api_reason(self) -> str:
        route, preferred = self.choice.route, self._table.routes[0]
        other = next((each for each in self._others if each.route is preferred), None)
        if not self._others:
            return f"{self._table.title} has only this API."
        if not other:
            return f"{route.name}. No other API did better in the run."
        worse = [
            *other.faults.values(),
            *other.doubts.values(),
            ClientRemark(f"The run did not test all that {self._table.title} needs there."),
        ]
        return f"{route.name}, since {preferred.name} did worse. {worse[0].text}"

    def _body(self) -> list[str]:
        table, choice, model = self._table, self.choice, self._runs.target.model
        url = self._url.removesuffix("/v1") if choice.route.adds_v1 else self._url
        texts = {"url": url, "model": model, "prefixed_model": choice.route.model_prefix + model}
        # A JSON string of printable characters is also one of TOML, YAML and Python.
        values = {name: json.dumps(text, ensure_ascii=False) for name, text in texts.items()}
        values |= {"key": KEY_VARIABLE, "window": str(choice.window), "output": str(choice.output)}
        settings = [ChosenSetting(choice.route.lines, self._api_reason()), *choice.settings]
        lines, _ = self._filled(table.template, "", settings, values)
        return _without_last_commas(lines) if table.comment == "//" else lines

    def _filled(
        self, template: str, indent: str, settings: list[ChosenSetting], values: dict[str, str]
    ) -> tuple[list[str], bool]:
        """Returns the lines, and whether any slot got one."""
        lines: list[str] = []
        has_settings = False
        for line in textwrap.indent(template.strip(), indent).split("\n"):
            if not (slot := re.fullmatch(r"( *)@(\w+)", line)):
                lines.append(Template(line).substitute(values))
            elif inner := self._slot(slot[2], slot[1], settings, values):
                lines += inner
                has_settings = True
        return lines, has_settings

    def _slot(self, name: str, indent: str, settings: list[ChosenSetting], values: dict[str, str]) -> list[str]:
        if name in self._table.blocks:
            block, has_settings = self._filled(self._table.blocks[name], indent, settings, values)
            return block if has_settings else []
        lines: list[str] = []
        for setting in (each for each in settings if name in each.lines):
            if name == [*setting.lines][-1]:
                lines += self._comment(setting.reason, indent)
            lines += self._filled(setting.lines[name], indent, [], values)[0]
        return lines


def _some(identifiers: list[str]) -> str:
    names = [*dict.fromkeys(each.partition("@")[0] for each in identifiers)]
    if len(names) <= _MOST_NAMED:
        return listed(names)
    return f"{counted(len(names), 'probe')}, such as {listed(names[:3])}"


def _without_last_commas(lines: list[str]) -> list[str]:
    """In JSON, no comma stands before a closing bracket."""
    following = [*lines[1:], ""]
    return [
        line.removesuffix(",") if after.lstrip().startswith(("}", "]")) else line
        for line, after in zip(lines, following, strict=True)
    ]
