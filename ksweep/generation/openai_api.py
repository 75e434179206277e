"""The OpenAI-compatible wire format, and the ways in which servers differ in it."""

import json
import math
import re
import time
from collections.abc import Collection
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from ksweep.generation.arms import Model
from ksweep.generation.messages import Reply, Request

PATHS = {"chat": "/chat/completions", "completions": "/completions"}

_MOST_STOPS = 4
_TOO_LONG = re.compile(
    r"context[ _-]?(length|size|window|limit)|maximum context|max_model_len|too many tokens"
    r"|(prompt|input|message)s?\b.{0,40}\b(too long|longer than|exceeds?)"
    r"|max_tokens must be at least 1",
    re.IGNORECASE,
)
_BAD_FIELD = re.compile(
    r"unrecognized|unsupported|not support|unknown (field|param|arg)|extra (input|field)s?"
    r"|chat template",
    re.IGNORECASE,
)
_NO_MODEL = re.compile(r"model.{0,200}(not exist|not found)|(unknown|invalid) model", re.IGNORECASE)


class Trouble(Enum):
    PASSING = auto()  # Trying again may work.
    WEB_PAGE = auto()
    OVERLOAD = auto()
    TOO_LONG = auto()
    THIS_REQUEST = auto()
    LENGTH_FIELD = auto()
    KEY = auto()
    QUOTA = auto()
    MODEL = auto()
    ADDRESS = auto()
    FIELD = auto()


def body_of(request: Request, model: Model, length_field: str) -> dict[str, Any]:
    """Always for one choice: servers ignore, cap or refuse `n`, and count usage by the request."""
    body: dict[str, Any] = {"model": model.name}
    if model.endpoint == "chat":
        body["messages"] = request.messages
    else:
        body["prompt"] = "\n\n".join(filter(None, [request.system, request.prompt]))
    body |= {"temperature": request.temperature, "top_p": request.top_p, "seed": request.seed}
    body[length_field] = request.max_tokens
    if request.stop:
        body["stop"] = request.stop[:_MOST_STOPS]
    return {name: body[name] for name in body if name not in model.omit} | request.extra_body


def reply_in(payload: bytes, latency: float) -> Reply | None:
    """None if this is not a whole answer, whatever its status said."""
    try:
        answer = json.loads(payload.decode(errors="replace"))
        choice = answer["choices"][0]
        message = choice.get("message") or {"content": choice["text"]}
        text = message.get("content") or message.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        usage = answer.get("usage") or {}
        if not isinstance(text, str) or choice.get("finish_reason") in ("error", "abort"):
            return None
        return Reply(
            text=text,
            reasoning=_text(message.get("reasoning")) or _text(message.get("reasoning_content")),
            finish_reason=_text(choice.get("finish_reason")),
            prompt_tokens=_count(usage.get("prompt_tokens")),
            completion_tokens=_count(usage.get("completion_tokens")),
            latency=latency,
            model=_text(answer.get("model")),
            logprob=_logprob(choice.get("logprobs")),
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _logprob(tokens: Any) -> float | None:
    """They come only if `extra_body` asks for them. Odd ones must not cost the reply."""
    try:
        logs = tokens.get("token_logprobs") or [each["logprob"] for each in tokens["content"]]
        total = math.fsum(logs)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        return None
    return total if logs and math.isfinite(total) else None


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**40 else None


def complaint_in(payload: bytes) -> str:
    """An error's message, with its code: each server nests them in its own way."""
    text = payload[:20_000].decode(errors="replace")
    try:
        answer = json.loads(text)
        error = answer.get("error") or answer.get("detail") or answer
        if isinstance(error, dict):
            code = _text(error.get("code")) or _text(error.get("type"))
            error = f"{error['message']} ({code})" if code else error["message"]
        text = str(error)
    except (ValueError, LookupError, AttributeError, RecursionError):
        pass
    return " ".join(text.split())


def trouble_of(status: int, complaint: str, fields: Collection[str]) -> Trouble:
    if status == 402 or "insufficient_quota" in complaint:
        return Trouble.QUOTA
    if status in (429, 503):
        return Trouble.OVERLOAD
    if status == 413 or "exceed_context_size_error" in complaint:
        return Trouble.TOO_LONG
    if status in (200, 501) and complaint.startswith("<"):
        return Trouble.WEB_PAGE
    if status < 300 or status >= 500 or status in (408, 409):
        return Trouble.PASSING
    if _NO_MODEL.search(complaint):
        return Trouble.MODEL
    if status in (401, 403):
        return Trouble.KEY
    if status not in (400, 422):
        return Trouble.ADDRESS
    if _TOO_LONG.search(complaint):
        return Trouble.TOO_LONG
    if "max_completion_tokens" in complaint and "max_tokens" in fields:
        return Trouble.LENGTH_FIELD
    settings = {*fields} - {"model", "messages", "prompt"}
    if _BAD_FIELD.search(complaint) or settings & set(re.findall(r"\w+", complaint)):
        return Trouble.FIELD
    return Trouble.THIS_REQUEST


def seconds_to_wait(retry_after: str | None) -> float | None:
    """Retry-After is a number of seconds, or a date."""
    if retry_after is None:
        return None
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
