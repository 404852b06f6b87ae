"""Parses reasons, and recounts every claim in them from plain rows."""

import re
from collections import Counter, defaultdict
from datetime import datetime
from statistics import fmean

import networkx as nx
import pytest

from tests.methods.ranking.oracle import compute_similarity, select_top

CLAUSE_PATTERN = re.compile(
    r"(?P<verb>rated |chosen )?(?:(?P<rating>[-\d.]+) (?P<average>on average )?)?by (?P<raters>.+)"
)
COUNT_PATTERN = re.compile(r"([\d,]+) (more |other )?(person|people) (.+)")
UNCOUNTED_PATTERN = re.compile(r"(someone else|someone|others|people) (.+)")
TRENDING_PATTERN = re.compile(r"trending: rated by ([\d,]+) (?:person|people) since (.+)")
CONTENT_PATTERN = re.compile(
    r'not rated yet: (?:in|with) the (category|word) "(.+)", like ([\d,]+) items? that you rated'
)
SIMILAR_ITEM_PATTERN = re.compile(
    r"among the closest in ratings to (\S+?)(?:, one| and ([\d,]+) more) of your top-rated items"
)
SHARED_RATERS_PATTERN = re.compile(
    r"among the closest in shared raters to (\S+?)(?:, one| and ([\d,]+) more) of your items"
)


class ReasonChecker:
    def __init__(self, ratings, links, is_unary=False, times=None, catalog=None):
        """`times` maps (user, item) to a Unix time. Without it, a dated count is only bounded."""
        self.times, self.catalog = times, catalog
        self.is_unary, self.claim_counts = is_unary, Counter()
        self.by_user, self.by_item = defaultdict(dict), defaultdict(dict)
        for user, item, rating in ratings:
            self.by_user[user][item] = self.by_item[item][user] = rating
        self.trust_graph = nx.DiGraph(link[:2] for link in links)
        self.trust_graph.add_nodes_from(self.by_user)

    def users_agree(self, user, other):
        own, others = self.by_user[user], self.by_user[other]
        pairs = [(own[item], others[item]) for item in own.keys() & others.keys()]
        agreed_count = sum(4 * abs(a - b) <= max(abs(a), abs(b)) for a, b in pairs)
        return agreed_count >= 3 and 4 * agreed_count >= 3 * len(pairs)

    def check_entry(self, user, entry):
        """Assert every claim of a recommendation, and return the user that it names, if any."""
        ratings = self.by_item[entry.item]
        trusted = ratings.keys() & set(self.trust_graph[user])
        mean = pytest.approx(fmean(ratings[other] for other in trusted)) if trusted else None
        assert entry.trusted == (len(trusted), mean)
        if entry.reason == "a filler that nobody has rated yet":
            assert not ratings
        elif match := re.fullmatch(r"popular: rated by ([\d,]+) (person|people)", entry.reason):
            assert match[1] == f"{len(ratings):,}"
        elif match := TRENDING_PATTERN.fullmatch(entry.reason):
            self.check_recent_raters(entry.item, int(match[1].replace(",", "")), match[2])
        elif match := CONTENT_PATTERN.fullmatch(entry.reason):
            assert not ratings
            self.check_shared_content(user, entry.item, *match.groups())
        elif match := SIMILAR_ITEM_PATTERN.fullmatch(entry.reason):
            self.check_similar_items(user, entry.item, match[1], int(match[2] or 0) + 1)
        elif match := SHARED_RATERS_PATTERN.fullmatch(entry.reason):
            self.check_shared_raters(user, entry.item, match[1], int(match[2] or 0) + 1)
        else:
            return self.check_clauses(user, entry.reason, ratings, trusted)
        return None

    def check_recent_raters(self, item, count, date):
        self.claim_counts["trending"] += 1
        assert 0 < count <= len(self.by_item[item])
        if self.times is not None:
            since = datetime.fromisoformat(f"{date}T00:00Z").timestamp()
            assert count == sum(self.times[rater, item] >= since for rater in self.by_item[item])

    def check_shared_content(self, user, item, kind, term, count):
        self.claim_counts[kind] += 1

        def has_term(other):
            if kind == "category":
                return term in self.catalog.categories.get(other, ())
            texts = self.catalog.titles.get(other, ""), self.catalog.descriptions.get(other, "")
            return term in re.split(r"\W+", " ".join(texts).lower())

        assert has_term(item)
        assert count == f"{sum(map(has_term, self.by_user[user])):,}"

    def check_similar_items(self, user, item, source, source_count):
        self.claim_counts["similar items"] += 1
        own = self.by_user[user]
        top_rated = [other for other in own if own[other] == max(own.values())]
        assert source in top_rated
        assert compute_similarity(self.by_item[source], self.by_item[item]) > 0
        # The exact recount is quadratic in the items.
        if len(self.by_item) < 100:
            neighbors = [
                select_top(
                    {
                        other: compute_similarity(self.by_item[favorite], ratings)
                        for other, ratings in self.by_item.items()
                        if other != favorite
                    },
                    70,
                )
                for favorite in top_rated
            ]
            assert source_count == sum(item in closest for closest in neighbors)

    def check_shared_raters(self, user, item, source, source_count):
        self.claim_counts["shared raters"] += 1
        raters = self.by_item[item].keys()
        sources = [other for other in self.by_user[user] if raters & self.by_item[other].keys()]
        assert source in sources
        assert source_count <= len(sources)
        # With no more items than neighbors, every item that shares a rater is among the closest.
        assert source_count == len(sources) or len(self.by_item) > 70

    def check_clauses(self, user, reason, ratings, trusted):
        named, unmentioned = None, set(trusted)
        for text in re.split(r", (?!whom)(?:and )?", reason):
            clause = CLAUSE_PATTERN.fullmatch(text)
            raters = clause["raters"]
            if self.is_unary:
                assert not clause["rating"]
                assert reason.startswith("chosen by")
            else:
                assert clause["rating"] or clause["verb"] == "rated "
            if raters.endswith(", whom you trust"):
                named = raters.removesuffix(", whom you trust")
                assert named in trusted
                group = {named}
            elif match := COUNT_PATTERN.fullmatch(raters):
                self.claim_counts[match[4]] += 1
                group = self.find_group(user, match[4], ratings.keys() - trusted, unmentioned)
                assert match[1] == f"{len(group):,}"
                assert bool(match[2]) == (bool(named) if match[4] == "you trust" else bool(trusted))
            else:
                quantifier, phrase = UNCOUNTED_PATTERN.fullmatch(raters).groups()
                self.claim_counts[phrase] += 1
                group = self.find_group(user, phrase, ratings.keys() - trusted, unmentioned)
                assert len(group) >= (1 if quantifier.startswith("someone") else 2)
                assert not clause["rating"]
            if clause["rating"]:
                values = [ratings[other] for other in group]
                assert float(clause["rating"]) == pytest.approx(fmean(values), abs=0.0501)
                assert bool(clause["average"]) == (len(group) > 1)
                if not group <= trusted:
                    self.claim_counts["mean of strangers"] += 1
                    assert len(values) >= 3
                    assert min(values) < max(values) <= 5 * fmean(sorted(values)[:-1])
            unmentioned -= group
        assert not unmentioned
        return named

    def find_group(self, user, phrase, strangers, unmentioned_trusted):
        match phrase:
            case "you trust":
                return set(unmentioned_trusted)
            case "with your taste":
                return {other for other in strangers if self.users_agree(user, other)}
            case "who trust you":
                followers = set(self.trust_graph.pred[user]) - set(self.trust_graph[user])
                assert 3 <= len(followers & strangers) < len(followers)
                return followers & strangers
            case "in your web of trust":
                return {other for other in strangers if nx.has_path(self.trust_graph, user, other)}
            case "in your circles":
                own = {user, *nx.all_neighbors(self.trust_graph, user)}
                return {v for v in strangers if own & set(nx.all_neighbors(self.trust_graph, v))}
            case "with items in common with you":
                return {v for v in strangers if self.by_user[v].keys() & self.by_user[user].keys()}
        raise AssertionError(f"Unknown group: {phrase}")
