"""The committed table: for each client a file, with a line for each fault of the mock that it has met."""

from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path(__file__).with_name("table")
WORKS, BREAKS, UNTOUCHED = "works", "breaks", "untouched"
HOLD, FAIL, UNDECIDED = "hold", "fail", "undecided"
_HEADER = "fault\tclient\thow\tsteps\tfindings"


@dataclass
class Cell:
    outcome: str
    how: str = ""
    steps: str = ""
    """How the steps of the contract's conversation came out. Empty until `fit` has run them."""
    findings: tuple[str, ...] = ()
    """What the rules found in the replies of that conversation, each with its field."""


@dataclass
class Table:
    client: str
    versions: str = ""
    cells: dict[str, Cell] = field(default_factory=dict)

    @classmethod
    def of(cls, client):
        if not (path := FOLDER / f"{client}.tsv").exists():
            return cls(client)
        versions, _, *lines = path.read_text("utf-8").splitlines()
        rows = ([*line.split("\t"), "", "", ""] for line in lines)
        return cls(client, versions[2:], {row[0]: Cell(*row[1:4], tuple(row[4].split())) for row in rows})

    def save(self):
        rows = (
            "\t".join((name, cell.outcome, cell.how, cell.steps, " ".join(cell.findings))).rstrip()
            for name, cell in sorted(self.cells.items())
        )
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / f"{self.client}.tsv").write_text("\n".join([f"# {self.versions}", _HEADER, *rows, ""]), "utf-8")


def tables():
    return [Table.of(path.stem) for path in sorted(FOLDER.glob("*.tsv"))]
