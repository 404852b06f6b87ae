import numpy as np
import pytest

from graphrec import InputError
from graphrec.datasets.synthetic import CommunitySize, generate_community

SIZE = CommunitySize(users=5_000, items=14_000, ratings=66_000, links=49_000, tastes=10)


@pytest.fixture(scope="module")
def community():
    return generate_community(SIZE)


def test_counts_are_exact_without_duplicates_or_self_links(community):
    ratings, trust = community.ratings, community.trust
    assert len(ratings) == len(ratings.drop_duplicates(["user", "item"])) == SIZE.ratings
    assert len(trust) == len(trust.drop_duplicates()) == SIZE.links
    assert set(trust["truster"]) == set(range(SIZE.users))
    assert set(ratings["item"]) == set(range(SIZE.items))
    assert set(ratings["rating"]) == {1, 2, 3, 4, 5}
    assert (trust["truster"] != trust["trustee"]).all()


def test_output_is_determined_by_the_seed(community):
    same_seed, other_seed = generate_community(SIZE), generate_community(SIZE, seed=1)
    assert same_seed.ratings.equals(community.ratings)
    assert same_seed.trust.equals(community.trust)
    assert not other_seed.ratings.equals(community.ratings)


def test_degree_distributions_are_heavy_tailed(community):
    for column in (
        community.ratings["user"],
        community.ratings["item"],
        community.trust["trustee"],
    ):
        degrees = column.value_counts()
        assert (degrees < 5).mean() > 0.3
        assert degrees.max() > 20 * degrees.mean()


def test_users_rate_and_trust_within_their_cluster(community):
    clusters, ratings, trust = community.user_clusters, community.ratings, community.trust
    assert np.mean(clusters[trust["truster"]] == clusters[trust["trustee"]]) > 0.5
    is_in_cluster = clusters[ratings["user"]] == community.item_clusters[ratings["item"]]
    assert is_in_cluster.mean() > 0.5
    assert ratings["rating"][is_in_cluster].mean() > ratings["rating"][~is_in_cluster].mean() + 0.5


def test_infeasible_size_is_rejected():
    with pytest.raises(InputError, match="a quarter of all possible pairs"):
        generate_community(CommunitySize(users=10, items=10, ratings=101, links=10, tastes=1))
