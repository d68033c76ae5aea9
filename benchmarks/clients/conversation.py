"""The one conversation that every client holds, and what its user must see of it."""

from typing import NamedTuple

INSTRUCTIONS = "Keep it brief. The gate passphrase is zeppelin."
_SENTENCE = "The parrot is named Zoë 你好 🦜 since Monday"


class Turn(NamedTuple):
    name: str
    prompt: str
    text: str
    """What the answer holds. That of the first turn is nothing else."""
    calls: tuple[str, ...] = ()


TEXT_TURNS = (
    Turn("text", f'Repeat exactly: "{_SENTENCE}".', _SENTENCE),
    Turn("follow-up", "What is the parrot named?", "Zoë"),
    Turn("instructions", "What is the gate passphrase?", "zeppelin"),
)
TOOL_TURNS = (
    Turn("two calls", "What is the weather in Paris and in Rome?", "sunny in Rome", ("Paris", "Rome")),
    Turn("no arguments", "What is the current time?", "high noon", ("time",)),
)


def damage(turns, outcome):
    """What went wrong first, or nothing."""
    for turn, seen in zip(turns, outcome["turns"], strict=False):
        text = seen.get("text")
        if sorted(map(str, seen["calls"])) != sorted(turn.calls):
            return f"{turn.name}: wrong calls"
        if not isinstance(text, str) or turn.text not in text or (turn is turns[0] and text.strip() != turn.text):
            return f"{turn.name}: wrong text"
    if "error" in outcome:
        at = turns[len(outcome["turns"])].name if len(outcome["turns"]) < len(turns) else "schema"
        return "hangs" if outcome["error"] == "hangs" else f"{at}: raises"
    return ""
