"""Writes a capture as a new store."""

from contextlib import closing
from pathlib import Path
from sqlite3 import Connection

from swinggate_common.errors import UserError
from swinggate_common.files import replacing
from swinggate_host.store import database
from swinggate_host.store.clock import BEGINNING, Piece, write_pieces


def store_capture(content: bytes, path: Path) -> None:
    """Whole or not at all. It replaces only a store that was itself made from a capture."""
    _refuse_to_destroy(path)
    with replacing(path) as scratch, database.explained(path):
        with closing(database.connect(scratch)) as connection:
            connection.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536")
            database.migrate(connection, 0)
            connection.execute("BEGIN")
            _write(content, connection)
            connection.execute("COMMIT")
        _refuse_to_destroy(path)


def _refuse_to_destroy(path: Path) -> None:
    try:
        version = database.check_format(path)
    except UserError as error:
        raise UserError(f"{path} is left as it is, so give the output another name. Why: {error}") from None
    if version:
        with database.explained(path), closing(database.connect_to_read(path)) as connection:
            collected = connection.execute("SELECT 1 FROM boots WHERE collected").fetchone()
        if collected:
            raise UserError(f"{path} holds collected data, which this would destroy. Give the output another name.")
    if database.beside(path, "wal").exists():
        raise UserError(f"{path} is in use, or was not closed. Give the output another name.")


def _write(content: bytes, connection: Connection) -> None:
    import numpy as np

    from swinggate.outputs.protocol import SEQUENCE_MASK
    from swinggate_host.store.ledger import Ledger
    from swinggate_host.store.notes import add_log
    from swinggate_host.wire.capture import Capture
    from swinggate_host.wire.payload import CHANNEL

    capture = Capture(content)
    senders: dict[tuple[str, int, str], int] = {}  # where outputs share a signal, it is as the first sent it
    for boot in capture.boots:
        about = boot.hello.description
        ledger = Ledger.create(connection, boot.hello, collected=False)
        ledger.stream = boot.stream
        ledger.write_labels(boot.stream.labels)
        origin_us, error_us = (0, None) if about.origin_ns is None else (about.origin_ns // 1000, 0)
        write_pieces(connection, ledger.id, [Piece(BEGINNING, 0, origin_us, 1.0, error_us, 0)])
        keys = [(about.gateway, boot.hello.boot, channel.name) for channel in about.channels]
        is_own = np.array([senders.setdefault(key, ledger.id) == ledger.id for key in keys])
        for rows in capture.rows(boot):
            ledger.add(rows[is_own[rows[:, CHANNEL]]])
            ledger.save()
        ledger.next_sequence = (max(boot.frames) + 1) & SEQUENCE_MASK if boot.frames else None
        ledger.ended = True
        ledger.save()
    for text in capture.log if capture.boots else ():
        add_log(connection, capture.boots[0].hello.description.gateway, 0, text)
