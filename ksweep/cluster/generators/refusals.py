"""Telling a request that a model refuses from a replica that has broken."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Generic

from ksweep.generation.messages import Refusal
from ksweep.generation.request_queue import Key

_SIGNS = 3  # That a replica is broken.

Start = Hashable  # One start of one replica.


class Refusals(Generic[Key]):
    """Holds each refusal back while the fault may be the replica's.

    A broken replica fails fast, and would lose most of the draws. So another is asked, and the last
    refusal stands only once its replica replies again, or when there is nothing left to ask.
    """

    def __init__(self, has_other_replicas: bool, can_restart: bool) -> None:
        self.for_another: list[tuple[Key, Start]] = []  # Each with the start that refused it.
        self.final: list[tuple[Key, Refusal]] = []
        self._has_other_replicas = has_other_replicas
        self._restarts_may_help = can_restart
        self._first_refuser: dict[Key, Start] = {}  # Only starts that still run.
        self._doubted: defaultdict[Start, list[tuple[Key, Refusal]]] = defaultdict(list)
        self._asked_after_restart: set[Key] = set()
        self._working: set[Start] = set()  # They have replied.
        # Since a start's last reply: all its refusals, and those that another then answered.
        self._in_a_row: Counter[Start] = Counter()
        self._disproved: Counter[Start] = Counter()

    def note_reply(self, start: Start, key: Key) -> None:
        self._working.add(start)
        if self._in_a_row:
            del self._in_a_row[start], self._disproved[start]
            self.believe(start)
        if (refuser := self._first_refuser.pop(key, start)) in self._in_a_row:
            self._disproved[refuser] += 1
        self._asked_after_restart.discard(key)

    def note_refusal(self, start: Start, key: Key, refusal: Refusal) -> None:
        if refusal.too_long:
            self.forget(key)
            self.final.append((key, refusal))
            return
        self._in_a_row[start] += 1
        if self._has_other_replicas and key not in self._first_refuser:
            self._ask_another(start, key)
        elif self._restarts_may_help:
            self._doubted[start].append((key, refusal))
        else:
            self._give_up(key, refusal)

    def why_broken(self, start: Start, window: int, is_idle: bool) -> str | None:
        """`window` is the most requests that it can hold."""
        if self._disproved[start] >= _SIGNS:
            return "it fails requests that other replicas answer"
        doubted, has_signs = self._doubted.get(start), self._in_a_row[start] >= min(window, _SIGNS)
        if doubted and has_signs and is_idle and start in self._working and self._restarts_may_help:
            return f"it has begun to fail every request ({doubted[-1][1].reason})"
        return None

    def believe(self, start: Start) -> None:
        for key, refusal in self._doubted.pop(start, ()):
            if key in self._first_refuser or not self._has_other_replicas:
                self._give_up(key, refusal)
            else:  # Its first refuser has since been lost.
                self._ask_another(start, key)

    def note_loss(self, start: Start) -> list[Key]:
        """Its refusals no longer count. Returns the requests to ask again."""
        self._first_refuser = {k: each for k, each in self._first_refuser.items() if each != start}
        self._working.discard(start)
        del self._in_a_row[start], self._disproved[start]
        keys = [key for key, _ in self._doubted.pop(start, ())]
        self._asked_after_restart.update(keys)
        return keys

    def forget(self, key: Key) -> None:
        self._first_refuser.pop(key, None)
        self._asked_after_restart.discard(key)

    def _ask_another(self, refuser: Start, key: Key) -> None:
        self._first_refuser[key] = refuser
        self.for_another.append((key, refuser))

    def _give_up(self, key: Key, refusal: Refusal) -> None:
        # A server takes minutes to load, so one restart in vain is enough.
        self._restarts_may_help &= key not in self._asked_after_restart
        self.forget(key)
        self.final.append((key, refusal))
