import pytest

from graphrec.methods.refit import SECONDS_PER_DAY, GraphSummary, is_refit_due, summarize_graph
from tests.graphs import build_graph


@pytest.mark.parametrize("field", GraphSummary._fields[:4])
@pytest.mark.parametrize(
    ("fitted_count", "count", "expected"),
    [(1000, 1200, False), (1000, 1201, True), (1000, 799, True), (10, 110, False), (10, 111, True)],
)
def test_refit_by_size(field, fitted_count, count, expected):
    fitted = GraphSummary(*[fitted_count] * 4)
    assert is_refit_due(fitted, fitted._replace(**{field: count})) == expected


@pytest.mark.parametrize(("span_days", "max_age_days"), [(0, 1), (200, 20), (4000, 90)])
def test_refit_by_age(span_days, max_age_days):
    fitted = GraphSummary(1, 1, 1, 1, 0, span_days * SECONDS_PER_DAY)
    expiry_time = (span_days + max_age_days) * SECONDS_PER_DAY
    assert not is_refit_due(fitted, fitted._replace(newest_time=expiry_time))
    assert is_refit_due(fitted, fitted._replace(newest_time=expiry_time + 1))


def test_first_dated_rating_does_not_expire_an_undated_fit():
    fitted = summarize_graph(build_graph([("ana", "x", 1)]))
    current = summarize_graph(build_graph([("ana", "x", 1, 1e9)]))
    assert not is_refit_due(fitted, current)
    assert is_refit_due(fitted, current._replace(newest_time=2e9))
