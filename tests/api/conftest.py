import pytest

from tests.api.helpers import build_random_graph


@pytest.fixture(scope="package")
def graph():
    return build_random_graph(seed=0)
