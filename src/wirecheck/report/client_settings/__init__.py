"""The configuration under which a client works on the server of a run.

`clients/` has a table for each client, and `needs.toml` what they all need. `choosing` holds the runs against a table,
and `writing` fills the client's template.
"""

from pathlib import Path

TABLES = {path.stem: path for path in sorted(Path(__file__).with_name("clients").glob("*.toml"))}
