"""The run folder's files: its manifest, its lock, and the way into its database."""

import fcntl
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

from ksweep._errors import InputError, KsweepError

FORMAT = "ksweep-run"
FORMAT_VERSION = 2
MANIFEST = "manifest.json"
DATABASE = "run.sqlite"

_LOCK = "ksweep.lock"
_DRAFT = "manifest.json.ksweep-draft"
_BUSY_SECONDS = 300
_WRITERS_CACHE_KILOBYTES = 64 << 10


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """None if the folder is not a run folder."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except PermissionError:
        raise InputError(f"{folder} may not be read. Change its permissions.") from None
    except (OSError, ValueError):
        return None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        return None
    if manifest.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{folder} has format version {manifest.get('format_version')}, and this ksweep "
            f"reads versions up to {FORMAT_VERSION}. Upgrade ksweep."
        )
    return manifest


def has_table(connection: sqlite3.Connection, name: str) -> bool:
    """A database that no command has finished starting has none."""
    return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchall())


def create_tables(connection: sqlite3.Connection) -> None:
    """Those that are lacking, which also migrates an earlier format."""
    schema = (resources.files(__package__) / "schema.sql").read_text()
    connection.executescript(f"BEGIN; {schema} COMMIT;")


def input_hashes(path: Path) -> set[str]:
    inputs = (read_manifest(path) or {}).get("inputs", {})
    files = [*map(inputs.get, ("tasks", "tests", "sweep_file")), *inputs.get("samples", ())]
    return {each["sha256"] for each in files if each and each["sha256"]}


def write_manifest(folder: Path, content: dict[str, Any]) -> None:
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, **content}
    with (folder / _DRAFT).open("w") as draft:
        draft.write(json.dumps(manifest, indent=2) + "\n")
        draft.flush()
        os.fsync(draft.fileno())
    (folder / _DRAFT).replace(folder / MANIFEST)


def check_writable(folder: Path) -> None:
    """Refuses a folder that we may not write to, or that is someone else's. Changes nothing."""
    mend = "Choose another --out."
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file, and a run needs a folder. {mend}")
        needed = [nearest, *(path for path in (folder / DATABASE,) if path.exists())]
        if not all(os.access(path, os.W_OK) for path in needed):
            raise InputError(f"{nearest} is not writable. Change its permissions. Or: {mend}")
        if nearest == folder and read_manifest(folder) is None:
            others = sorted({path.name for path in folder.iterdir()} - {_LOCK, _DRAFT})
            if others:
                raise InputError(
                    f"{folder} is not a ksweep run folder: it holds {others[0]} and no "
                    f"{MANIFEST} of ours. Give --out a new or empty folder."
                )
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. {mend}") from None
    if (folder / _LOCK).exists():
        with sole_writer(folder):
            pass


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """The kernel holds the lock, so it ends with the process, however that ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / _LOCK).open("a")
    except OSError as error:
        raise InputError(
            f"{folder} cannot be written: {error.strerror}. Choose another --out."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"another ksweep is writing to {folder}. Wait for it, or choose another --out. "
                "`ksweep report` works meanwhile."
            ) from None
        except OSError as error:
            raise InputError(
                f"{folder} is on a file system without locks ({error.strerror}). "
                "Choose an --out on another one."
            ) from None
        yield


def address_of(folder: Path, mode: str) -> str:
    return f"{(folder / DATABASE).absolute().as_uri()}?mode={mode}"


@contextmanager
def database(folder: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """With SQLite's rollback journal: its write-ahead log is unsafe across hosts on NFS.

    Readers too ask for writing, which falls back to reading: it lets them roll back what a
    killed writer left half done.
    """
    address = address_of(folder, "rwc" if create else "rw")
    try:
        connection = sqlite3.connect(address, _BUSY_SECONDS, isolation_level=None, uri=True)
        try:
            if create:
                connection.execute(f"PRAGMA cache_size = -{_WRITERS_CACHE_KILOBYTES}")
            yield connection
        finally:
            connection.close()
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise InputError(
                f"{folder / DATABASE} is damaged ({error}). Restore it, or use a new folder."
            ) from None
        raise KsweepError(
            f"{folder / DATABASE}: {error}. Check the disk's space and the file's permissions, "
            "then run the same command again."
        ) from error
