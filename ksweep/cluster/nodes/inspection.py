"""Whether a node may judge: its sandbox must hold, and its runtime must be the driver's."""

import json
import os
import platform
import re
import tempfile
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import ray
import ray.exceptions

from ksweep._errors import InputError
from ksweep._version import __version__
from ksweep.cluster import background_calls
from ksweep.cluster.any_actor import end_in_background, first_line, on_node
from ksweep.executor.backends.base import SandboxError
from ksweep.executor.backends.detection import SandboxChoice, fix_for, prepare, usable_cores
from ksweep.executor.runtime.needs import Needs
from ksweep.executor.runtime.packages import algebra_versions
from ksweep.extraction.version import extraction_version

_CHECK_SECONDS = 900  # An image may have to be built.
_POLL_SECONDS = 0.25
_NICENESS = "RAY_worker_niceness"


class NodeRejected(Exception):
    """The node may not judge. The message says why, and how to fix it."""


class RuntimeMismatch(NodeRejected):
    """Trying again would not help."""


@dataclass(frozen=True)
class Profile:
    """What a node would judge with."""

    choice: SandboxChoice
    cores: list[int]
    required: dict[str, Any]  # A node on which one of these differs is refused.
    noted: dict[str, str]  # And for these it is named.
    variables: dict[str, str]  # For its executors.

    @classmethod
    def of_this_node(cls, choice: SandboxChoice, needs: Needs) -> "Profile":
        algebra = {"sympy": algebra_versions()} if needs.algebra else {}
        model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
        noted = {"processor": model[1] if model else "unknown"}
        if needs.image is None:
            noted["C library"] = " ".join(platform.libc_ver())
        ours = {"ksweep": __version__, "extraction": extraction_version()}
        # At Ray's default of nice 15, a right program can starve until its time is up.
        variables = {} if _NICENESS in os.environ else {_NICENESS: "0"}
        return cls(choice, usable_cores(), choice.runtime | algebra | ours, noted, variables)


class Inspector:
    """An actor that probes the node that it is on."""

    @cached_property
    def _archive(self) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def profile(self, sandbox: str, needs: Needs) -> Profile | str:
        """Or why there is none."""
        try:
            return Profile.of_this_node(prepare(sandbox, needs), needs)
        except SandboxError as error:
            return f"its {sandbox} sandbox fails: {error}. {fix_for(sandbox, needs, error)}"
        except InputError as error:
            return str(error)

    def lacks_image(self, image: str) -> bool:
        from ksweep.executor.backends.docker import has_image

        return not has_image(image)

    def take_piece(self, piece: bytes) -> None:
        self._archive.write(piece)

    def load_image(self) -> None:
        from ksweep.executor.backends.docker import load_image

        self._archive.seek(0)
        load_image(self._archive)


class NodeChecker:
    """Checks nodes against the driver's sandbox, which every one must match."""

    def __init__(self, choice: SandboxChoice, needs: Needs) -> None:
        self.profile = Profile.of_this_node(choice, needs)
        # By its id: on another node, the name may stand for another image.
        image = choice.runtime.get("image")
        self.needs = replace(needs, image=image, namespaces=choice.runtime["namespaces"])

    def check(self, node_id: str) -> Future[Profile]:
        """It fails with `NodeRejected` if the node may not judge."""
        return background_calls.start(lambda: self._matching(self._inspect(node_id)))

    def remarks_on(self, node: Profile) -> str | None:
        return "; ".join(_differences(self.profile.noted, node.noted)) or None

    def _inspect(self, node_id: str) -> Profile | str:
        """Or why there is none."""
        placed = ray.remote(Inspector).options(num_cpus=0, scheduling_strategy=on_node(node_id))
        image, sandbox = self.needs.image, self.profile.choice.backend.name
        inspector: Any = None
        try:
            inspector = placed.remote()
            if image and _answer(inspector.lacks_image.remote(image)):
                from ksweep.executor.backends.docker import saved_image

                for piece in saved_image(image):
                    _answer(inspector.take_piece.remote(piece))
                _answer(inspector.load_image.remote())
            found: Profile | str = _answer(inspector.profile.remote(sandbox, self.needs))
        except Exception as error:
            return explained(error)
        finally:
            if inspector:
                end_in_background(inspector)
        return found

    def _matching(self, node: Profile | str) -> Profile:
        if isinstance(node, str):
            raise NodeRejected(node)
        if differences := _differences(self.profile.required, node.required):
            fix = "Install the same on every node."
            if node.required["namespaces"] != self.profile.required["namespaces"]:
                fix = "Set KSWEEP_NO_NAMESPACES=1 for the driver, and no node will use them."
            raise RuntimeMismatch(f"its runtime differs: {'; '.join(differences)}. {fix}")
        return node


def _answer(call: Any) -> Any:
    for _ in range(round(_CHECK_SECONDS / _POLL_SECONDS)):
        if background_calls.cancelled.is_set() or ray.wait([call], timeout=_POLL_SECONDS)[0]:
            break
    return ray.get(call, timeout=_POLL_SECONDS)


def _differences(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    return [
        f"{name} is {json.dumps(theirs.get(name))} there and {json.dumps(ours.get(name))} here"
        for name in ours | theirs
        if ours.get(name) != theirs.get(name)
    ]


def explained(error: Exception) -> str:
    """Why a node could not be probed. An `Inspector` fails to start only if its import does."""
    cause = getattr(error, "cause", None)
    cause = getattr(cause, "client_exc", cause)  # Where an argument could not be unpickled.
    if isinstance(cause, ImportError) or getattr(error, "actor_init_failed", False):
        return "it lacks ksweep, or has another version. Install the same on every node."
    if isinstance(error, ray.exceptions.GetTimeoutError):
        return "it did not answer when it was probed."
    if isinstance(error, ray.exceptions.RayActorError):
        return "it died while it was being probed."
    return f"it could not be probed ({first_line(error)})."
