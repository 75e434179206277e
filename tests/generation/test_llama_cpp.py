"""The client against a real llama.cpp, with the model that `make real-model` prepares."""

import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest
from asking import BY_DEFAULT, access, ask
from helpers import ROOT, slow, wait_until

from ksweep.generation.servers import preflight
from ksweep.generation.servers.ports import free_port
from ksweep.tasks.samples.logprobs import LOGPROB_FACTS

MODEL = ROOT / ".venv-model" / "smollm.gguf"
SERVER = shutil.which("llama-server") or shutil.which(ROOT / ".llama-cpp/bin/llama-server")
CONTEXT = 256

pytestmark = [
    slow,
    pytest.mark.skipif(not (SERVER and MODEL.exists()), reason="`make real-model` sets it up"),
]


@pytest.fixture(scope="module")
def server():
    """One slot and no cache, so that equal requests get equal arithmetic."""
    port = free_port()
    flags = f"--host 127.0.0.1 --port {port} --alias m --parallel 1 --ctx-size {CONTEXT} -t 1"
    command = [SERVER, "--model", MODEL, *flags.split(), "--no-cache-prompt"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            url = f"http://127.0.0.1:{port}/v1"
            wait_until(lambda: preflight.is_ready(access(url), url))
            yield SimpleNamespace(url=url)
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("endpoint", "prompt", "logprobs", "stop"),
    [
        ("chat", "Write a Python function that adds two numbers.", True, ()),
        ("chat", "Repeat: 你好, café", True, ()),
        ("completions", "def add(a, b):\n", 1, ()),
        ("completions", "one, two, three,", 1, (" six, nine", " seven")),
    ],
)
def test_a_streamed_reply_equals_the_whole_one(server, endpoint, prompt, logprobs, stop):
    fields = {"prompt": prompt, "max_tokens": 40, "extra_body": {"logprobs": logprobs}}
    streamed, whole = (
        ask(server, endpoint=endpoint, stream=stream, stop=stop, changes=lambda _: fields)[0][0]
        for stream in (True, False)
    )
    figures = {name: getattr(streamed, name) for name in ("latency", *LOGPROB_FACTS)}
    assert streamed == replace(whole, **figures)
    if whole.finish_reason == "length":
        for name in LOGPROB_FACTS:
            assert getattr(streamed, name) == pytest.approx(getattr(whole, name))
    else:  # A chat stream lacks the closing token's, and a whole answer the stop's.
        assert (streamed.logprob > whole.logprob) == (endpoint == "chat")
    assert streamed.text and streamed.prompt_tokens and streamed.completion_tokens
    assert streamed.logprob < streamed.mean_logprob < 0
    assert streamed.mean_confidence > 1 if endpoint == "chat" else streamed.mean_confidence is None


def test_replies_that_queue_and_outlast_the_timeout_arrive(server):
    fields = {"prompt": "1, 2, 3, 4, 5,", **BY_DEFAULT}
    settings = {"endpoint": "completions", "request_timeout": 3}
    replies = ask(server, count=3, changes=lambda _: fields, **settings)[0].values()
    assert {(r.finish_reason, r.prompt_tokens + r.completion_tokens) for r in replies} == {
        ("length", CONTEXT)
    }
    # A latency is that of one try, so the last reply waited out the others in its first.
    assert max(r.latency for r in replies) > 2 * min(r.latency for r in replies)


def test_a_prompt_over_the_context_is_too_long(server):
    assert ask(server, changes=lambda _: {"prompt": "word " * 300, **BY_DEFAULT})[0][0].too_long
