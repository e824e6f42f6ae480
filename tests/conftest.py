import pytest
import torch
from hypothesis import settings

from lib_debfilter.cli.main import TESTBED
from lib_debfilter.storage.library import Library

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# The testbed is too small to gain from more, and a WebUI may be running beside the tests.
torch.set_num_threads(1)


def app_on(model, library):
    from lib_debfilter.app import App
    from lib_debfilter.diffusers_host.host import DiffusersHost

    return App(DiffusersHost(model), library)


@pytest.fixture(scope="session")
def model():
    from lib_debfilter.diffusers_host.loading import Source

    return Source(TESTBED, "cpu").load()


@pytest.fixture(scope="session")
def app(model, tmp_path_factory):
    """Its library is shared, so that each shipped filter is built once. Use `library` for one to change."""
    return app_on(model, Library(tmp_path_factory.mktemp("library")))


@pytest.fixture(scope="session")
def second_app(tmp_path_factory):
    from benchmarks.judge import SECOND_TESTBED

    return app_on(SECOND_TESTBED, Library(tmp_path_factory.mktemp("second")))


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path / "debfilter")
