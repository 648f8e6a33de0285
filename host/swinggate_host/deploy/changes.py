"""What a board must do to turn the files that it has into a release."""

from hashlib import sha256
from pathlib import PurePosixPath
from typing import NamedTuple

from swinggate.outputs.receiver import APPEND, COPY, DIGEST, MAKE_FOLDER, OPEN, REMOVE

KEPT_EVERY = 8192  # bytes. A power cut loses what a file has gained since it was opened.


class Entry(NamedTuple):
    size: int
    digest: bytes

    @classmethod
    def of(cls, content: bytes) -> "Entry":
        return cls(len(content), sha256(content).digest())


class Request(NamedTuple):
    kind: int
    content: bytes = b""


Entries = dict[str, Entry]  # by path, in the board's order. A folder's ends in a slash, and follows its files'.


def read_entry(reply: bytes) -> tuple[str, Entry]:
    size, digest, path = reply[:4], reply[4 : 4 + DIGEST], reply[4 + DIGEST :]
    return path.decode(errors="replace"), Entry(int.from_bytes(size, "little"), digest)


def entries_of(files: dict[str, bytes]) -> Entries:
    """The release's own folder is ""."""
    folders = {"".join(f"{part}/" for part in each.parts) for name in files for each in PurePosixPath(name).parents}
    in_order = sorted(files.keys() | folders, key=lambda name: (*PurePosixPath(name).parts, "\U0010ffff"))
    return {name: Entry.of(files.get(name, b"")) for name in in_order}


def digest_of(entries: Entries, folder: str) -> bytes:
    listed = (
        size.to_bytes(4, "little") + digest + f"{folder}/{name}".encode() for name, (size, digest) in entries.items()
    )
    return sha256(b"".join(listed)).digest()


def changes(files: dict[str, bytes], active: Entries, begun: Entries, piece: int) -> list[Request]:
    """`begun` is what the new release's folder holds: an earlier release, or a part of this one."""
    wanted = entries_of(files)
    kept = {
        name: entry.size
        for name, entry in begun.items()
        if name in wanted and entry == Entry.of(files.get(name, b"")[: entry.size])
    }
    requests = [Request(REMOVE, name.encode()) for name in begun if name not in kept]
    requests += [Request(MAKE_FOLDER, name.encode()) for name in sorted(wanted.keys() - files.keys() - kept.keys())]
    for name, content in files.items():
        if kept.get(name) == len(content):
            continue
        if active.get(name) == wanted[name]:
            requests.append(Request(COPY, name.encode()))
            continue
        for count, at in enumerate(range(kept.get(name, 0), max(len(content), 1), piece)):
            if count % (KEPT_EVERY // piece) == 0:
                requests.append(Request(OPEN, name.encode()))
            requests.append(Request(APPEND, content[at : at + piece]))
    return requests
