import math

import pytest

from graphrec.errors import InputError
from graphrec.graph.mutations import Rate, Trust, Unrate


@pytest.mark.parametrize(
    ("mutation_type", "fields", "message"),
    [
        (Rate, ("a", "x", math.nan), "finite"),
        (Rate, ("a", "x", "5"), "must be a number"),
        (Rate, (" ", "x", 5), "not empty"),
        (Rate, ("a", "x", 5, 253402300799), "in the future"),
        (Rate, ("a", "x", 5, 1.7e12), "milliseconds"),
        (Unrate, ("a", "x" * 1001), "limit is 1,000"),
        (Trust, ("a", "a"), "themselves"),
        (Trust, ("a", "b", 0), "use untrust"),
    ],
)
def test_an_invalid_mutation_is_rejected(mutation_type, fields, message):
    with pytest.raises(InputError, match=message):
        mutation_type(*fields)
