"""What forwarders have yet to send, as their files tell. `forward/progress.py` writes those."""

import json
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from swinggate_host.store import database


class Hold(NamedTuple):
    target: str
    cursor: int  # it needs the rows past this id
    times: dict[tuple[str, str], int]  # and, by gateway and signal, those from this time


def usual_state(store: Path) -> Path:
    return database.beside(store, "forward")


def state_list(store: Path) -> Path:
    """Names the files given to `forward --state`, one on a line."""
    return database.beside(store, "forwarders")


def listed_states(store: Path) -> list[Path]:
    listing = state_list(store)
    return [Path(line) for line in listing.read_text(encoding="utf-8").splitlines()] if listing.exists() else []


def read_holds(store: Path, store_id: str) -> list[Hold]:
    found = []
    for path in filter(Path.is_file, [usual_state(store), *listed_states(store)]):
        with database.explained(path), closing(database.connect(path)) as connection:
            connection.execute("BEGIN")
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            for table in tables & {"cursors", "windows"}:
                needs = "needs" if table == "windows" else "'[]'"
                rows = connection.execute(f"SELECT target, cursor, {needs} FROM {table} WHERE store = ?", (store_id,))
                for target, cursor, times in rows:
                    found.append(Hold(target, cursor, {(each[0], each[1]): each[2] for each in json.loads(times)}))
    return found
