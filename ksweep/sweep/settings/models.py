"""A sweep file's [models.NAME] tables."""

import json
import re
from collections.abc import Sequence
from typing import Annotated, Any, TypedDict
from urllib.parse import urlsplit

from msgspec import Meta

from ksweep.generation.arms import DEFAULT_CONCURRENCY, EXTRA_SAMPLING, Model, Price
from ksweep.generation.client.openai_api import PATHS
from ksweep.sweep.settings.schema import FINITE, Amount, FromZero, Table, Texts, one_of

_SAMPLING = ("seed", "temperature", "top_p", "stop")
_OUR_FIELDS = (
    *("model", "messages", "prompt", "n", "stream", "echo"),
    *("max_tokens", "max_completion_tokens", *_SAMPLING),
)
_LEAST_FRACTION = 0.01

Function = Annotated[str, Meta(pattern=r"^\w+(\.\w+)*:\w+\Z", description='"module:function"')]
_Duration = Annotated[float, Meta(ge=0.01, le=FINITE)]
_Omissible = Annotated[str, one_of(*_SAMPLING, *EXTRA_SAMPLING)]


class ReplicaKeys(TypedDict, total=False):
    """How many copies of a model ksweep runs, and on what."""

    gpus: Annotated[float, Meta(ge=0, le=1024)]
    replicas: Annotated[int, Meta(ge=1, le=1024)]


class ModelKeys(ReplicaKeys, total=False):
    """The settings of a model."""

    base_url: Texts
    serve: Texts
    generator: Function
    name: str
    endpoint: Annotated[str, one_of(*PATHS)]
    api_key_env: str
    concurrency: Annotated[int, Meta(ge=1, le=20_000)]
    extra_body: dict[str, Any]
    omit: _Omissible | Sequence[_Omissible]
    price: dict[str, Any]
    listed: bool
    stream: bool
    open_port: bool
    serve_on: Annotated[
        list[FromZero], Meta(min_length=1, description="a list of node numbers, such as [0, 1]")
    ]
    request_timeout: _Duration
    patience: _Duration
    serve_timeout: _Duration


class _PriceKeys(TypedDict):
    prompt: Amount
    completion: Amount


def read_model(key: str, table: Table) -> Model:
    if table.has("api_key"):
        raise table.error(
            "a key does not belong in a file. Export it in an environment variable, and name "
            'that variable in "api_key_env".'
        )
    table = table.checked(ModelKeys, "for a model")
    table.require_one_of("base_url", "serve", "generator")
    if not all(re.search("{port}|{socket}", each) for each in table.values.get("serve", ())):
        raise table.error(
            '"serve" has no {port}. Write that where the command takes its port, or {socket} '
            "where it takes a Unix socket."
        )
    for name in filter(table.has, ReplicaKeys.__annotations__):
        if table.has("base_url"):
            raise table.error(
                f'"{name}" is for a model that ksweep starts. Remove it, or replace "base_url" '
                'with "serve". For servers that already run, give "base_url" a list.'
            )
        if table.has("serve_on"):
            raise table.error(f'"{name}" leaves the nodes to ksweep. Remove it, or "serve_on".')
    if table.has("serve_on") and not table.has("serve"):
        raise table.error('"serve_on" says where "serve" runs. Add "serve", or remove it.')
    if table.has("open_port") and not table.has("serve"):
        raise table.error('"open_port" is for the port of "serve". Add "serve", or remove it.')
    check_extra_body(table)
    fields: dict[str, Any] = table.values | {
        "name": table.text("name")
        or table.text("generator")
        or table.required_text("name", "the server's name for the model"),
        "serve_on": tuple(dict.fromkeys(table.values.get("serve_on", ()))),
        "price": _price(table.table("price")) if table.has("price") else None,
    }
    fields |= replica_fields(table)
    urls = dict.fromkeys(_address(table, url) for url in fields.pop("base_url", ()))
    return Model(key=key, folder=table.folder.absolute(), base_urls=tuple(urls), **fields)


def replica_fields(table: Table) -> dict[str, Any]:
    """With the concurrency over all replicas. For a generator, the file gives its batch size."""
    gpus, replicas = table.values.get("gpus"), table.values.get("replicas")
    if gpus and (gpus < _LEAST_FRACTION or (gpus > 1 and gpus % 1)):
        raise table.error(
            f'"gpus" is {gpus:g}. Make it a whole number, or a share of one GPU from '
            f"{_LEAST_FRACTION} to 1."
        )
    concurrency = table.values.get("concurrency", DEFAULT_CONCURRENCY)
    if table.has("generator") or not table.has("concurrency"):
        concurrency *= replicas or 1
    elif concurrency < (replicas or 1):
        raise table.error(
            f'"concurrency" is {concurrency} over all {replicas} replicas. Raise it to at least '
            "one for each."
        )
    return {"gpus": gpus, "replicas": replicas, "concurrency": concurrency}


def check_extra_body(table: Table) -> None:
    body = table.values.get("extra_body", {})
    try:
        json.dumps(body, allow_nan=False)
    except (TypeError, ValueError):
        raise table.error('"extra_body" holds a date or a NaN. Put it in quotes.') from None
    for field in (field for field in _OUR_FIELDS if field in body):
        raise table.error(
            f'"extra_body" sets {field}, which ksweep sets itself. Remove it, and use an arm\'s '
            "draws, temperature, top_p, max_tokens or stop."
        )


def _address(table: Table, url: str) -> str:
    """Errors never quote it: it may hold a key."""
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        (parts.hostname or "").encode("idna")
    except ValueError:
        is_valid = False
    if not is_valid:
        raise table.error('"base_url" is not an address. Write it as "http://127.0.0.1:8000/v1".')
    if parts.username or parts.password or parts.query or parts.fragment:
        raise table.error(
            '"base_url" holds a user, a password or a query. Remove it, and give a key through '
            '"api_key_env".'
        )
    return re.sub(r"(/chat)?/completions$", "", url.strip().rstrip("/"))


def _price(table: Table) -> Price:
    prices = table.checked(_PriceKeys, "for a price").values
    if len(prices) < len(Price._fields):
        raise table.error('give both "prompt" and "completion", each per million tokens.')
    return Price(**prices)
