"""Guessing at token counts without the model's tokenizer."""

import re

from ksweep.generation.messages import Reply

_LIKELY_TOKEN = re.compile(r"[A-Za-z]{1,7}|\s{2,}|\n|[!-/:-@\[-`{-~]{1,2}|\S")
_UNMERGED_PIECE = re.compile(r"\w+|[^\w\s]+")
_CHAT_TEMPLATE_TOKENS = 30
_SMALLEST_CONTEXT = 512


def estimate(text: str) -> int:
    return len(_LIKELY_TOKEN.findall(text)) + _CHAT_TEMPLATE_TOKENS


def looks_cut(prompt: str, reported: int | None) -> bool:
    """Ollama shortens a prompt that is over its context, and says so only through its count."""
    if reported is None or reported < _SMALLEST_CONTEXT:
        return False
    fills_a_usual_context = reported >= 2048 and reported.bit_count() == 1
    return fills_a_usual_context or reported < 0.8 * len(_UNMERGED_PIECE.findall(prompt))


def charged_for(reply: Reply, prompt_estimate: int, max_tokens: int) -> tuple[int, int]:
    """Prompt and completion tokens: the server's count, or else ours."""
    prompt = prompt_estimate if reply.prompt_tokens is None else reply.prompt_tokens
    if reply.completion_tokens is not None:
        return prompt, reply.completion_tokens
    if reply.finish_reason == "length":  # Its thinking may be hidden.
        return prompt, reply.max_tokens or max_tokens
    return prompt, estimate(f"{reply.reasoning or ''} {reply.text}")
