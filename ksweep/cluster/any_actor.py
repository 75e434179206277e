"""Placing an actor, ending it, and quoting its errors."""

from typing import Any

import ray
import ray.exceptions
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ksweep.cluster import background_calls


def on_node(node_id: str) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node_id, soft=False)


def end_in_background(actor: Any) -> None:
    """`ray.kill` waits for the head, which may have gone."""
    background_calls.start(lambda: ray.kill(actor))


def first_line(error: BaseException) -> str:
    return str(getattr(error, "cause", None) or error).strip().split("\n")[0]
