"""Where a sweep runs: on this machine alone, or on a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING, Protocol

from ksweep.cluster.definition import Sweep
from ksweep.cluster.local import private_ray
from ksweep.cluster.nodes.joining import find_head, joined_ray
from ksweep.executor.choice import Choice, choose
from ksweep.executor.needs import Needs
from ksweep.executor.sandbox import Sandbox

if TYPE_CHECKING:  # What imports Ray is loaded late, under our settings.
    from ksweep.cluster.fleet import Fleet


class Venue(Protocol):
    """Its methods are called in this order."""

    def opened(self) -> AbstractContextManager[None]: ...

    def choose(
        self, names: Sequence[str], needs: Needs, stack: ExitStack
    ) -> tuple[Choice, Sandbox]:
        """The sweep's sandbox, and one of its kind on this machine, which `stack` closes."""

    def fleet(self) -> AbstractContextManager["Fleet"]:
        """Not called if there is nothing to do."""


class _ThisMachine:
    def __init__(self, workers: int) -> None:
        self._workers = workers

    def opened(self) -> AbstractContextManager[None]:
        return nullcontext()

    def choose(
        self, names: Sequence[str], needs: Needs, stack: ExitStack
    ) -> tuple[Choice, Sandbox]:
        self._choice, warm = choose(names, needs, stack)
        return self._choice, warm

    @contextmanager
    def fleet(self) -> Iterator["Fleet"]:
        with private_ray(self._workers):
            from ksweep.cluster.fleet import LocalFleet

            yield LocalFleet(self._choice.backend, self._workers)


class _Cluster:
    def __init__(self, address: str, sweep: Sweep) -> None:
        find_head(address)  # Before the samples are read, which can take minutes.
        self._address = address
        self._sweep = sweep

    def opened(self) -> AbstractContextManager[None]:
        return joined_ray(self._address)

    def choose(
        self, names: Sequence[str], needs: Needs, stack: ExitStack
    ) -> tuple[Choice, Sandbox]:
        from ksweep.cluster.nodes.agreement import agree

        self._standard, warm, self._vettings = agree(
            names, needs, stack, self._sweep.expected_nodes
        )
        return self._standard.profile.choice, warm

    @contextmanager
    def fleet(self) -> Iterator["Fleet"]:
        from ksweep.cluster.nodes.cluster_fleet import ClusterFleet

        yield ClusterFleet(self._standard, self._vettings, self._sweep.workers)


def venue_of(sweep: Sweep) -> Venue:
    if sweep.address is None:
        return _ThisMachine(sweep.usable_workers)
    return _Cluster(sweep.address, sweep)
