import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

import anymetal as am
from anymetal.runtime.kernel import Kernel
from tests.support.ptx import assemble

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require-cuda", action="store_true", help="fail, rather than skip, without an NVIDIA GPU")
    parser.addoption("--ptxas", action="store_true", help="also assemble the PTX of every kernel that a test launches")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ.pop("ANYMETAL_DEVICE", None)
    os.environ["ANYMETAL_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def cuda(request):
    try:
        return am.device("cuda")
    except am.DeviceError as error:
        if request.config.getoption("--require-cuda"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def cpu():
    return am.device("cpu")


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def assemble_every_launch(request, monkeypatch):
    if request.config.getoption("--ptxas"):
        assert shutil.which("ptxas"), "--ptxas needs ptxas on PATH"
        submit = Kernel._submit

        def assemble_and_submit(kernel, shape, *rest):
            assemble(kernel, shape)
            return submit(kernel, shape, *rest)

        monkeypatch.setattr(Kernel, "_submit", assemble_and_submit)
