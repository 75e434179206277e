"""Models, and the arms that draw from them."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ksweep.tasks.harness import HARNESSES

DEFAULT_MAX_TOKENS = 32_768  # A reasoning model's thinking counts against it.
DEFAULT_CONCURRENCY = 32
EXTRA_SAMPLING = ("top_k", "min_p")  # Sent only if set: OpenAI refuses them.

_SEEDS = 2**31  # Several servers keep a seed in a signed 32-bit integer.


class Price(NamedTuple):
    """A model's price per million tokens, in the user's own currency."""

    prompt: float
    completion: float

    def of(self, prompt_tokens: float, completion_tokens: float) -> float:
        return (prompt_tokens * self.prompt + completion_tokens * self.completion) / 1e6


@dataclass(frozen=True, kw_only=True)
class Model:
    """A model: its addresses, or commands that start its servers, or a function of the user's."""

    key: str  # What the sweep file calls it.
    name: str
    folder: Path  # The sweep file's: commands run there, and generators are looked for there.
    base_urls: tuple[str, ...] = field(default=(), repr=False)
    serve: tuple[str, ...] = field(default=(), repr=False)
    serve_on: tuple[int, ...] = ()  # Nodes of a Slurm job, numbered from 0.
    open_port: bool = False  # Other users of its node may reach the server.
    generator: str | None = None
    gpus: float | None = None  # For each replica. None: none is reserved, and none is hidden.
    replicas: int | None = None
    endpoint: str = "chat"
    api_key_env: str | None = None
    concurrency: int = DEFAULT_CONCURRENCY  # Over all replicas.
    extra_body: dict[str, Any] = field(default_factory=dict)
    omit: tuple[str, ...] = ()
    price: Price | None = None
    listed: bool = True
    stream: bool = True
    request_timeout: float = 900.0
    patience: float = 60.0
    serve_timeout: float = 1800.0

    @property
    def is_placed(self) -> bool:
        """Whether it may run on any node. If not, it stays beside the driver."""
        return self.gpus is not None or self.replicas is not None

    @property
    def replica_count(self) -> int:
        return (self.replicas or 1) * max(len(self.serve), 1)

    @property
    def is_raw(self) -> bool:
        """Whether it continues plain text, with no chat template."""
        return self.endpoint == "completions"


class Template(NamedTuple):
    """A prompt's Jinja source."""

    origin: str  # How to name it in a message.
    source: str


@dataclass(frozen=True, kw_only=True)
class LiveArm:
    """An arm that draws from a model, with its prompts and sampling settings."""

    name: str
    model: Model
    role: str
    draws: int
    repairs: int
    temperature: float
    top_p: float
    max_tokens: int
    has_default_max_tokens: bool = False
    top_k: int | None = None
    min_p: float | None = None
    stop: tuple[str, ...] | None = None  # None: by the prompt.
    extra_body: dict[str, Any] = field(default_factory=dict)
    prompt: Template | None = None  # None: by the task.
    system: Template | None = None
    repair_prompt: Template
    language: str | None = None  # In which it asks for `stdio` tasks. None: their own.
    contenders: int = 4  # How many groups a judge compares.
    inputs: int | None = None  # How many it is shown for each pair. None: by its prompt.
    inputs_prompt: Template | None = None

    @property
    def extra_fields(self) -> dict[str, Any]:
        """What each request carries beyond OpenAI's own fields."""
        sampling = {name: getattr(self, name) for name in EXTRA_SAMPLING}
        fields = self.model.extra_body | self.extra_body
        fields |= {name: value for name, value in sampling.items() if value is not None}
        return {name: fields[name] for name in fields if name not in self.model.omit}


def applies(role: str, kind: str) -> bool:
    """A `tests` task has no hidden input to answer directly."""
    return role == "program" or HARNESSES[kind].has_outputs


def seed_for(
    sweep_seed: int, pass_number: int, task: str, arm: str, attempt: int, draw: int
) -> int:
    return (_hash_of(sweep_seed, pass_number, task, arm, attempt) + draw) % _SEEDS


@lru_cache(maxsize=1 << 14)
def _hash_of(*identity: object) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(identity).encode()).digest()[:8])
