"""The committed table: for each client a file, with a line for each fault of the mock that it has met."""

from dataclasses import dataclass, field
from pathlib import Path

FOLDER = Path(__file__).with_name("table")
DISAGREEMENTS = FOLDER.with_name("disagreements.tsv")
WORKS, BREAKS, UNTOUCHED = "works", "breaks", "untouched"
STEPS = "steps"
_HEADER = "fault\toutcome\thow\tfindings"


@dataclass
class Cell:
    outcome: str
    how: str = ""
    findings: tuple[str, ...] = ()
    """What the rules find in the replies to this client's requests, each with its field. `steps` stands first
    where the steps of the conversation fail without them."""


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
        rows = ([*line.split("\t"), "", ""] for line in lines)
        return cls(client, versions[2:], {row[0]: Cell(row[1], row[2], tuple(row[3].split())) for row in rows})

    def save(self):
        rows = (
            f"{name}\t{c.outcome}\t{c.how}\t{' '.join(c.findings)}".rstrip() for name, c in sorted(self.cells.items())
        )
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / f"{self.client}.tsv").write_text("\n".join([f"# {self.versions}", _HEADER, *rows, ""]), "utf-8")


def tables():
    return [Table.of(path.stem) for path in sorted(FOLDER.glob("*.tsv"))]
