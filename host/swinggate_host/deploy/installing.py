"""Puts a release on a board. Nothing that boots is touched but by a rename, which a power cut cannot split."""

import re
from dataclasses import dataclass
from hashlib import sha256
from itertools import count
from pathlib import PurePosixPath

from swinggate.outputs.receiver import RELEASES
from swinggate.startup.trial import ACTIVE, TRIED
from swinggate_common.errors import Failure, UserError
from swinggate_common.terminal import progress
from swinggate_host.deploy.repl import Repl
from swinggate_host.release.files import TRIAL, main_source

MAIN = "/main.py"
MAIN_OF_0_1 = "65e5852bf64bbbd8114dc43c9261f5c75ae844cd55719252e8f1e0be20cfbd24"  # its SHA-256
OURS = re.compile(r"release-\d+|\w+\.staged")  # whatever else is in RELEASES is left alone
SPARE_BLOCKS = 4


@dataclass(frozen=True)
class Installed:
    sent: int  # files that crossed the wire
    has_fallback: bool  # an earlier release, which runs again unless this one is confirmed
    replaced_release: bool
    old_main: str | None  # where the user's own main.py now is


def install(repl: Repl, files: dict[str, bytes], terms: str, replace_main: bool) -> Installed:
    """The next boot is the release's trial, on these terms."""
    main = main_source().encode()
    present_main = repl.call("digests", MAIN)
    needs_main = present_main != {MAIN: _digest(main)}
    had_our_main = not needs_main or present_main == {MAIN: MAIN_OF_0_1}
    has_own_main = not had_our_main and present_main not in ({}, {MAIN: _digest(b"")})
    backup = _backup_path(repl, replace_main) if has_own_main else None

    active = repl.call("first_line", ACTIVE).decode(errors="replace")
    folder = f"{RELEASES}/{active}"
    found = repl.call("digests", folder) if active else {}
    present = {path.removeprefix(f"{folder}/"): digest for path, digest in found.items()}
    changed = [name for name, content in files.items() if present.get(name) != _digest(content)]
    _tidy(repl, keep=active)

    stage = Stage(repl)
    release = active
    if changed or present.keys() != files.keys():
        release = next(name for number in count(1) if (name := f"release-{number}") != active)
        for name, content in files.items():
            stage.add(f"{RELEASES}/{release}/{name}", content, None if name in changed else f"{folder}/{name}")
    stage.replace(TRIAL, f"{release}\n{terms}\n".encode())
    if backup:
        stage.copies[backup], stage.digests[backup] = MAIN, present_main[MAIN]
    if needs_main:
        stage.replace(MAIN, main)  # last, since it cannot run without the rest

    stage.write()
    stage.switch()
    return Installed(len(changed), bool(present), bool(present) and had_our_main, backup)


class Stage:
    """Files that nothing boots from until `switch`."""

    def __init__(self, repl: Repl) -> None:
        self.repl = repl
        self.digests: dict[str, str] = {}
        self.sizes: list[int] = []
        self.uploads: dict[str, bytes] = {}
        self.copies: dict[str, str] = {}  # each one's source on the board
        self.renames: dict[str, str] = {}

    def add(self, path: str, content: bytes, same_as: str | None = None) -> None:
        self.digests[path] = _digest(content)
        self.sizes.append(len(content))
        if same_as:
            self.copies[path] = same_as
        else:
            self.uploads[path] = content

    def replace(self, path: str, content: bytes) -> None:
        staged = f"{RELEASES}/file{len(self.renames)}.staged"
        self.add(staged, content)
        self.renames[staged] = path

    def write(self) -> None:
        repl = self.repl
        folders = sorted({str(parent) for path in self.digests for parent in PurePosixPath(path).parents} - {"/"})
        self._require_room(len(folders))
        repl.call("make_folders", folders)
        repl.call("copy", [(source, target) for target, source in self.copies.items()])
        with progress(f"Copying to {repl.port}") as advance:
            repl.write_files(self.uploads, advance)
        written = repl.call("digests_of", list(self.digests))
        for (path, digest), found in zip(self.digests.items(), written, strict=True):
            if found != digest:
                raise Failure(
                    f"{path} was damaged on its way to {repl.port}. The board runs what it ran before."
                    " Check the cable, and try again."
                )

    def switch(self) -> None:
        for staged, path in self.renames.items():
            self.repl.call("rename", staged, path)

    def _require_room(self, folders: int) -> None:
        block, free = self.repl.call("room")
        needed = sum(size // block + 1 for size in self.sizes) + 2 * folders
        require_room(f"the board on {self.repl.port}", needed, free, block)


def require_room(board: str, needed: int, free: int, block: int) -> None:
    """In blocks of this size."""
    needed += SPARE_BLOCKS
    if needed > free:
        sizes = f"{free * block // 1024:,} KB of flash free, and this needs {needed * block // 1024:,} KB"
        raise UserError(f"{board} has {sizes}. Let a collector empty its spool, or remove files with `mpremote rm`.")


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def _backup_path(repl: Repl, replace_main: bool) -> str:
    taken = repl.call("names", "/")
    name = next(name for number in count(1) if (name := f"main_old{number}.py") not in taken)
    if not replace_main:
        raise UserError(
            f"the board on {repl.port} has a main.py of its own, and is unchanged."
            f" Add `--replace-main`, which keeps it on the board as {name}."
        )
    return f"/{name}"


def _tidy(repl: Repl, keep: str) -> None:
    """Removes earlier releases, and what a failed or interrupted deploy left. Nothing may name a removed release."""
    paths = [f"{RELEASES}/{name}" for name in repl.call("names", RELEASES) if name != keep]
    pointers = [path for path in paths if path in (TRIAL, TRIED)]
    for path in pointers + [path for path in paths if OURS.fullmatch(PurePosixPath(path).name)]:
        repl.call("remove", path)
