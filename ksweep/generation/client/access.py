"""How to reach a model's servers. None of this is ever stored or shown whole."""

import ipaddress
import os
import re
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from ksweep._errors import InputError
from ksweep.generation.arms import Model
from ksweep.generation.client.server_errors import ErrorKind
from ksweep.generation.messages import Reply

_MAX_MESSAGE_LENGTH = 300
_MIN_MASKED_KEY_LENGTH = 16  # A shorter key, such as "secret", may be a word of a reply.


@dataclass(frozen=True, repr=False)
class Access:
    """A model with its addresses, API key and proxies."""

    model: Model
    urls: Sequence[str] = ()
    key: str | None = None
    proxies: dict[str, str] = field(default_factory=dict)
    socket: str | None = None  # A Unix socket, through which its one address is reached.
    tcp_secret: bytes | None = None  # Its port is locked, and takes only packets signed with this.

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    def masked(self, text: str) -> str:
        """Servers quote a wrong key back."""
        return text.replace(self.key, "[key]") if self.key and len(self.key) > 3 else text

    def without_key(self, reply: Reply) -> Reply:
        if len(self.key or "") < _MIN_MASKED_KEY_LENGTH:
            return reply
        texts = {name: value for name, value in vars(reply).items() if isinstance(value, str)}
        masked = {name: self.masked(text) for name, text in texts.items()}
        return replace(reply, **masked)  # type: ignore[arg-type]

    def summarize(self, status: int, message: str) -> str:
        return f"HTTP {status}: {self.masked(message)[:_MAX_MESSAGE_LENGTH]}".rstrip(": .")

    def explain(self, kind: ErrorKind, url: str, summary: str) -> str:
        """The cause and the fix, for errors that only the user can fix."""
        model = self.model
        bad_key = ("refuses the API key", f"Check the value of {model.api_key_env}")
        no_key = ("wants an API key", 'Export it, and name that variable in "api_key_env"')
        is_users_key = self.key and (model.api_key_env or not model.serve)
        problem, fix = {
            ErrorKind.BAD_KEY: bad_key if is_users_key else no_key,
            ErrorKind.FORBIDDEN: bad_key if is_users_key else no_key,
            ErrorKind.OUTPUT_LIMIT: ("allows fewer output tokens", 'Lower "max_tokens"'),
            ErrorKind.NO_QUOTA: ("says that the account's quota is used up", "Add credit"),
            ErrorKind.UNKNOWN_MODEL: (f"has no model named {model.name}", 'Correct "name"'),
            ErrorKind.BAD_ADDRESS: (
                f"is not the address of a {model.endpoint} endpoint",
                'Check "base_url", which usually ends in /v1, and "endpoint"',
            ),
        }.get(kind, ("refuses a setting", 'Change it, or list the field in "omit"'))
        return f"{url} {problem} ({summary}). {fix}"


def _key_of(model: Model) -> str | None:
    if model.api_key_env is None:
        return None
    key = os.environ.get(model.api_key_env, "").strip()
    # A key that was pasted in place of the variable's name must not be echoed.
    shown = model.api_key_env if model.api_key_env.isupper() else "that api_key_env names"
    if not re.fullmatch(r"[ -~]+", key):
        problem = "holds a line break or a character that is not ASCII" if key else "is not set"
        raise InputError(
            f"model {model.key}: the environment variable {shown} {problem}. "
            "Export it with the API key as its value."
        )
    return key


def access_to(model: Model, urls: Sequence[str]) -> Access:
    proxies = {url: proxy for url in urls if (proxy := _proxy_for(url))}
    return Access(model, urls, _key_of(model), proxies)


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    try:
        is_local = ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        is_local = parts.hostname == "localhost"
    if is_local or urllib.request.proxy_bypass(parts.netloc):
        return None
    return urllib.request.getproxies().get(parts.scheme)
