import pytest

from graphrec import InputError
from tests.storage.neo4j.helpers import make_frames, make_random_frames

STARS = make_random_frames(1)["ratings"]


def get_scale(database):
    return database.stats()["rating_scale"]


def test_ratings_outside_the_inferred_scale_are_refused(database):
    database.load(STARS)
    version = database.store.fetch_version()
    for write in (
        lambda: database.rate("a", "x", 500),
        lambda: database.load(**make_frames([("a", "x", 500)])),
        lambda: database.load(**make_frames([("a", "x", 500)]), replace=True),
    ):
        with pytest.raises(InputError, match=r"rating 500 of item 'x'.* 1 to 5.*set-scale"):
            write()
    assert database.store.fetch_version() == version


def test_a_first_load_of_stars_with_an_outlier_is_refused(database):
    ratings = STARS.copy()
    ratings.loc[7, "rating"] = 500
    with pytest.raises(InputError, match="rating 500"):
        database.load(ratings)
    assert (database.stats()["ratings"], get_scale(database)) == (0, None)


def test_no_scale_is_inferred_that_excludes_a_stored_rating(database):
    database.rate("a", "x", 500)
    database.load(STARS)
    assert get_scale(database) is None


def test_a_replace_of_all_ratings_changes_only_an_inferred_scale(database):
    database.load(STARS)
    database.load(STARS.assign(rating=2 * STARS["rating"]), replace=True)
    assert get_scale(database) == [1, 10]
    play_counts = STARS.assign(rating=range(len(STARS)))
    database.load(play_counts, replace=True)
    assert get_scale(database) is None

    database.load(STARS, replace=True)
    database.set_scale(0, 5)
    with pytest.raises(InputError, match="outside the rating scale"):
        database.load(play_counts, replace=True)


def test_set_scale_validates_its_bounds_and_the_stored_ratings(database):
    database.rate("a", "x", 7)
    with pytest.raises(InputError, match=r"1 stored ratings.*rating 7 of item 'x' by user 'a'"):
        database.set_scale(1, 5)
    with pytest.raises(InputError, match="minimum must be below"):
        database.set_scale(7, 7)
    assert get_scale(database) is None
    database.set_scale(0, 10)
    assert get_scale(database) == [0, 10]


def test_a_cleared_scale_is_not_inferred_again_until_a_reset(database):
    database.clear_scale()
    database.load(STARS)
    database.rate("a", "x", 500)
    database.reset()
    database.load(STARS)
    assert get_scale(database) == [1, 5]
