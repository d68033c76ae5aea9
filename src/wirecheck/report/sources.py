"""Says what each vendor does with a probe, and how we know."""

from wirecheck.engine.selection import checks_of
from wirecheck.experiment.declaration import Probe
from wirecheck.experiment.expectations import basis_of, limits_within
from wirecheck.wire.grouping import grouped
from wirecheck.wire.run import ResultId
from wirecheck.wire.vocabulary import vendor_of


def expectations_by_vendor(probe: Probe, named: ResultId | None = None) -> dict[str, str]:
    """`named` narrows it to a part or a mode."""
    _, part, mode = named or ResultId(probe.id)
    checks = [each for each in checks_of(probe) if part in ("", each.part) and mode in ("", each.id.mode)]
    said = {}
    for own in grouped(checks or checks_of(probe), lambda check: vendor_of(check.api)):
        first = own[0]
        sentences = ["No source describes this, so wirecheck only reports what it sees."]
        if expected := probe.expects(first.mode):
            sentences = [f"{' or '.join(expected)}. Source: {basis_of(probe.id, first.api).source}."]
        limits = (limit for check in own for limit in limits_within(str(ResultId(probe.id, part)), check.api))
        sentences += [f"Refused by {each.models}: {each.what} ({each.source})." for each in dict.fromkeys(limits)]
        said[vendor_of(first.api)] = " ".join(sentences)
    return said
