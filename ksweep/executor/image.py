"""Building the sandbox's image from files on this node, so that no registry is needed."""

import hashlib
import json
import logging
import os
import tarfile
import tempfile
from collections.abc import Iterator
from typing import IO

import docker
import docker.errors

from ksweep.executor.runner.protocol import Settings
from ksweep.executor.runtime import MODULES_FOLDER

REPOSITORY = "ksweep-sandbox"

_LARGEST_HASHED_BYTES = 4 << 20

_log = logging.getLogger("ksweep")


def ensure_image(engine: docker.APIClient, settings: Settings, base: str | None) -> str:
    """The image that holds the settings' files, on top of `base` or of nothing."""
    files = dict(_files(settings))
    # Bytecode comes and goes as the host imports things, and changes no behaviour.
    stamps = [_stamp(*paths) for paths in files.items() if not paths[0].endswith(".pyc")]
    tag = hashlib.sha256(json.dumps([base, stamps]).encode()).hexdigest()[:16]
    name = f"{REPOSITORY}:{tag}"
    try:
        engine.inspect_image(name)
    except docker.errors.ImageNotFound:
        _log.info("Building the sandbox image %s. This happens once.", name)
        with tempfile.TemporaryFile() as archive:
            _write_archive(archive, files)
            if base is None:
                # Not the file itself: docker-py would announce chunks, and then send it whole.
                chunks = iter(lambda: archive.read(1 << 20), b"")
                engine.import_image_from_stream(chunks, repository=REPOSITORY, tag=tag)
            else:
                _add_to_image(engine, base, archive, tag)
        engine.inspect_image(name)  # A failed import is reported only in its stream.
    return name


def _stamp(inside: str, source: str) -> tuple[str, int, int | str]:
    """Packages go by content, so that each new virtual environment does not need a new image."""
    status = os.stat(source)
    if not inside.startswith(MODULES_FOLDER) or status.st_size > _LARGEST_HASHED_BYTES:
        return inside, status.st_size, status.st_mtime_ns
    with open(source, "rb") as file:
        return inside, status.st_size, hashlib.sha256(file.read()).hexdigest()


def _add_to_image(engine: docker.APIClient, base: str, archive: IO[bytes], tag: str) -> None:
    container = engine.create_container(base, "never-started", use_config_proxy=False)["Id"]
    try:
        engine.put_archive(container, "/", archive)
        engine.commit(container, REPOSITORY, tag)
    finally:
        engine.remove_container(container, v=True, force=True)


def _files(settings: Settings) -> Iterator[tuple[str, str]]:
    """Each file's path inside, and on the host."""
    for inside, source in sorted(settings["files"].items()):
        if not os.path.isdir(source):
            yield inside, source
        for folder, folders, names in os.walk(source):
            folders[:] = sorted(
                name for name in folders if f"{folder}/{name}" not in settings["hidden"]
            )
            for name in sorted(names):
                path = f"{folder}/{name}"
                if ".opt-" not in name and os.path.isfile(path):
                    yield inside + path.removeprefix(source), path


def _write_archive(archive: IO[bytes], files: dict[str, str]) -> None:
    """Everything belongs to root and is readable by all, whatever the host's permissions."""
    folders = set()
    for path in files:
        folder = os.path.dirname(path)
        while folder != "/" and folder not in folders:
            folders.add(folder)
            folder = os.path.dirname(folder)
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for folder in sorted(folders):
            entry = tarfile.TarInfo(folder[1:])
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            tar.addfile(entry)
        for inside, source in files.items():
            with open(source, "rb") as file:
                status = os.fstat(file.fileno())
                entry = tarfile.TarInfo(inside[1:])
                # Bytecode is used only while its source keeps its time.
                entry.size, entry.mtime, entry.mode = status.st_size, int(status.st_mtime), 0o755
                tar.addfile(entry, file)
    archive.seek(0)
