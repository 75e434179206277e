from functools import partial

import pytest
from helpers import judge_in, prepare_or_skip
from hypothesis import settings

from ksweep.executor.sandbox import Sandbox

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(
    scope="session", params=["docker", "apptainer", "native", "native-without-namespaces"]
)
def choice(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KSWEEP_TEST_SECRET", "swordfish")
        with pytest.MonkeyPatch.context() as briefly:  # Or later tests' sweeps would inherit it.
            if request.param == "native-without-namespaces":
                briefly.setenv("KSWEEP_NO_NAMESPACES", "1")
            prepared = prepare_or_skip(request.param.partition("-")[0])
        yield prepared


@pytest.fixture(scope="session")
def sandbox(choice):
    """One for the whole session: every test is also a test that the last one left it sound."""
    with Sandbox(choice.backend) as opened:
        yield opened


@pytest.fixture
def judge(sandbox):
    return partial(judge_in, sandbox)


@pytest.fixture(params=["docker", "apptainer", "native"])
def sandbox_name(request):
    prepare_or_skip(request.param)
    return request.param
