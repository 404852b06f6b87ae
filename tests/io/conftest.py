from functools import partial

import pytest

from tests.io.helpers import ReadResult


@pytest.fixture
def read_texts(tmp_path):
    return partial(ReadResult, tmp_path)
