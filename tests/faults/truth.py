"""What is true of the mock, clean and under faults, and the comparison of a run with it."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property

from wirecheck.engine.check import run_check
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.probes.catalogue import FEATURES, PROBES, modes_of
from wirecheck.wire.run import ResultId

KEY = "sk-mock-0123456789"

CHAT, CHAT_STREAM = ("chat", "chat-stream"), ("chat-stream",)
RESPONSES, ANTHROPIC = ("responses", "responses-stream"), ("anthropic", "anthropic-stream")

_REFUSED = """
    endpoint.bad_key endpoint.no_key endpoint.unknown_route params.unknown_field params.reasoning_effort
    params.max_tokens_ceiling params.context_overflow params.temperature_range messages.empty structured.unsatisfiable
    tools.mismatched_id stream.early_error errors.malformed_json errors.bad_messages errors.unknown_model
    errors.wrong_type errors.context_length responses.errors params.thinking_off params.thinking_on params.efforts
    anthropic.errors anthropic.bad_key anthropic.context_length
"""
_WITHOUT_EFFECT = """
    params.user params.store params.defaults params.edges messages.empty_content tools.schema_keywords
    tools.empty_assistant tools.standard_fields_only stream.cadence params.limit_of_one
    params.forms messages.forms structured.forms tools.forms embeddings.forms messages.values tools.values
    anthropic.key_header anthropic.versions endpoint.fingerprint
    params.schema_only params.pairs messages.pairs structured.pairs tools.pairs params.temperature_with_top_p
"""
CLEAN = dict.fromkeys(_REFUSED.split(), "rejected") | dict.fromkeys(_WITHOUT_EFFECT.split(), "accepted")
CLEAN |= {f"params.thinking_off@{mode}": "accepted" for mode in ANTHROPIC}
CLEAN |= dict.fromkeys(("responses.open_spec", "responses.open_spec.done"), "ignored")
"""The verdicts of the clean mock. It honours whatever is not listed."""
_TIMED = ("stream.buffering", "stream.cadence")


@dataclass(frozen=True)
class Effect:
    """What a fault does to a run. Each text is a list of claims, `PROBE=VERDICT|VERDICT`.

    A claim about a feature holds in each of the fault's modes, and in any other the feature is as on the clean mock.
    `PROBE@GLOB` gives one claim modes of its own.
    """

    shows: str = ""
    """What a run must report: claims, and the ids of rules."""
    also: str = ""
    """What else the fault changes. A run may leave it undecided in some modes, but gives no other verdict. Where it
    names a result that `shows` names too, `shows` counts."""
    may: str = ""
    """What the fault changes only by chance, or only together with another. The clean verdict is true too."""
    modes: tuple[str, ...] | None = None
    """Those that its hooks reach, unless an entry names fewer."""
    deep: bool = False
    """Needs a long prompt or many samples."""
    timeout: float | None = None
    """For a server that would keep a run waiting."""

    @cached_property
    def verdicts(self):
        """The claims of `shows`, by the id of each result. A feature's bare id follows the modes that it is about."""
        claims = dict(self.claims(self.shows))
        for identifier, verdicts in [*claims.items()]:
            feature, part, mode = ResultId.parse(identifier)
            if mode and mode in [each.name for each in PROBES[feature].home_of(part)]:
                bare = str(ResultId(feature, part))
                claims[bare] = claims.get(bare, set()) | verdicts
        return claims

    @property
    def rules(self):
        return [word for word in self.shows.split() if "=" not in word]

    @property
    def probes(self):
        """The ids of those that it changes in any mode."""
        return {ResultId.parse(identifier).feature for identifier in self.claims(f"{self.shows} {self.also}")}

    def claims(self, text):
        """The true verdicts, by the id of each result that the text is about."""
        return _claims(text, self.modes)


def all_of(probes, verdicts):
    return "".join(f"{probe}={verdicts} " for probe in probes.split())


@cache
def _claims(text, modes):
    pairs = (word.split("=") for word in text.split() if "=" in word)
    return {identifier: set(verdicts.split("|")) for name, verdicts in pairs for identifier in _ids(name, modes)}


def _ids(name, modes):
    feature, part, glob = ResultId.parse(name)
    if feature not in FEATURES:
        return [name]
    tested = modes_of(FEATURES[feature], part)
    chosen = [mode for mode in tested if (fnmatchcase(mode, glob) if glob else mode in modes)]
    return [str(ResultId(feature, part, mode)) for mode in chosen]


def true_verdicts(identifier, *effects):
    """Of one result, on a mock that has all these effects."""
    stated, possible = set(), set()
    for effect in effects:
        stated.update(effect.verdicts.get(identifier) or effect.claims(effect.also).get(identifier, ()))
        possible.update(effect.claims(effect.may).get(identifier, ()))
    clean = CLEAN.get(identifier) or CLEAN.get(ResultId.parse(identifier).feature, "honoured")
    return (stated or {clean}) | possible


def decided(run):
    """One verdict for each feature in each mode, and for each other probe. Bare ids only repeat those."""
    return [result for result in run.originals if result.verdict.decided and not result.is_part]


def wrong(run, *effects):
    return [result for result in decided(run) if result.verdict not in true_verdicts(result.id, *effects)]


def missed(run, effect):
    """What the run should have reported with an exchange, and did not."""
    found = {finding.id for finding in run.findings if finding.exchanges}
    found |= {rate.id for rate in run.rates if rate.failed}
    shown = {result.id: result.verdict for result in run.results if result.exchanges}
    verdicts = [probe_id for probe_id, true in effect.verdicts.items() if shown.get(probe_id) not in true]
    return verdicts + [rule for rule in effect.rules if rule not in found]


def unused(run, effect):
    """The claims of `also` that the run tested, and bears out in no mode."""
    tested = {result.id: result.verdict for result in run.results if result.reason != "not_selected"}
    found = []
    for claim in effect.also.split():
        own = {each: true for each, true in effect.claims(claim).items() if each not in effect.verdicts}
        borne_out = [tested[each] in true for each, true in own.items() if each in tested]
        if borne_out and not any(borne_out):
            found.append(claim)
    return found


def check(faults, *effects, seed=1, timed=False, front=lambda app: app, **options):
    """A run against the mock over loopback, with the options that the effects call for."""
    timeouts = [effect.timeout for effect in effects if effect.timeout]
    needed = {"deep": any(effect.deep for effect in effects)} | ({"timeout": min(timeouts)} if timeouts else {})
    # A whole run on several backends, or on a model that thinks at length, needs more than the default.
    needed["budget"] = 10_000_000
    # A pause between events takes most of a run's time, and only the timing probes need one.
    is_timed = any(word in effect.shows for effect in effects for word in _TIMED)
    pace = {} if timed or is_timed else {"token_delay": 0}
    options["skip"] = (*options.get("skip", ()), *(_TIMED if pace else ()))
    with running(front(create_app(faults, api_key=KEY, seed=seed, **pace))) as url:
        return run_check(Target(url, "mock-1", KEY, use_proxy=False), Options(**needed | options))


def complaints(run):
    return [finding for finding in run.findings if finding.severity != "note" and finding.exchanges]
