"""What a wrong count does to the bill of a typical request. With --price, the engine makes a share of it."""

from dataclasses import asdict

from wirecheck.wire.price import Overcharge

_INPUT, _OUTPUT = 1_000, 250


def with_extra_input(extra: float, prompt: int = 0) -> dict[str, int]:
    """`prompt` is the least size at which it happens."""
    return asdict(Overcharge(max(_INPUT, prompt) + round(extra), _OUTPUT, extra_input=round(extra)))


def with_padded_input(factor: float, prompt: int = 0) -> dict[str, int]:
    return with_extra_input((factor - 1) * max(_INPUT, prompt), prompt)


def with_extra_output(extra: float) -> dict[str, int]:
    return asdict(Overcharge(_INPUT, _OUTPUT + round(extra), extra_output=round(extra)))


def with_padded_output(factor: float) -> dict[str, int]:
    return with_extra_output((factor - 1) * _OUTPUT)
