"""Reference implementations of the top-N formulas, in plain Python."""

import math
from collections import Counter, defaultdict
from statistics import StatisticsError, correlation, fmean

import networkx as nx


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def compute_similarity(a, b):
    shared = sorted(a.keys() & b.keys())
    try:
        pearson = correlation([a[k] for k in shared], [b[k] for k in shared])
    except StatisticsError:
        return 0.0
    return pearson * sigmoid(len(shared) / 2)


def select_top(weights, k):
    positive = [(key, w) for key, w in weights.items() if round(w, 9) > 0]
    return dict(sorted(positive, key=lambda pair: (-round(pair[1], 9), pair[0]))[:k])


def compute_variance(values, weights):
    mean = fmean(values, weights)
    return fmean([(value - mean) ** 2 for value in values], weights)


class Oracle:
    def __init__(self, ratings, links, similar=70, trusted=20, depth=2, **aggregation_options):
        self.by_user, self.by_item = defaultdict(dict), defaultdict(dict)
        for user, item, rating in ratings:
            self.by_user[user][item] = self.by_item[item][user] = rating
        self.trust_graph = nx.DiGraph()
        self.trust_graph.add_nodes_from(self.by_user)
        self.trust_graph.add_weighted_edges_from(links)
        self.similar, self.trusted, self.depth = similar, trusted, depth
        self.unweighted = aggregation_options.get("unweighted", False)
        self.by_evidence = aggregation_options.get("rank") == "evidence"
        self.damping = aggregation_options.get("damping", 0.5)
        self.variance_penalty = aggregation_options.get("variance_penalty", 0)
        self.max_variance = aggregation_options.get("max_variance", math.inf)
        values = [rating for *_, rating in ratings]
        self.low, self.high = min(values), max(values)

    def get_user_similarity(self, user, other):
        return compute_similarity(self.by_user[user], self.by_user[other])

    def find_similar_users(self, user):
        return select_top(
            {v: self.get_user_similarity(user, v) for v in self.trust_graph if v != user},
            self.similar,
        )

    def find_bfs_neighbors(self, user):
        hops = nx.single_source_shortest_path_length(self.trust_graph, user, cutoff=6)

        def sort_key(v):
            return (
                hops[v],
                -sum(hops.get(p) == hops[v] - 1 for p in self.trust_graph.predecessors(v)),
                v,
            )

        return {v: 1 / hops[v] for v in sorted(hops.keys() - {user}, key=sort_key)[: self.trusted]}

    def compute_stop_probabilities(self, user, pure=False):
        stops = Counter()

        def walk(current, step, probability):
            for successor, link in self.trust_graph[current].items():
                arrival_probability = (
                    probability * link["weight"] / self.trust_graph.out_degree(current, "weight")
                )
                stop = (
                    1 if pure else 0.5 + self.get_user_similarity(user, successor) / 2
                ) * sigmoid(step / 2)
                if step == self.depth or not self.trust_graph[successor]:
                    stop = 1
                elif successor == user:
                    stop = 0
                stops[successor] += arrival_probability * stop
                if stop < 1:
                    walk(successor, step + 1, arrival_probability * (1 - stop))

        walk(user, 1, 1.0)
        stops.pop(user, None)
        return dict(stops)

    def merge_neighborhoods(self, neighborhoods, shares=(1, 1)):
        scores = {}
        for item, raters in self.by_item.items():
            aggregates = []
            for neighborhood, share in zip(neighborhoods, shares, strict=False):
                weights = {
                    v: 1 if self.unweighted else w for v, w in neighborhood.items() if v in raters
                }
                if weights:
                    evidence = sum(w * raters[v] for v, w in weights.items())
                    aggregates.append((sum(weights.values()), evidence, share))
            if aggregates and self.by_evidence:
                scores[item] = sum(e for _, e, _ in aggregates), 0
            elif aggregates:
                estimate = sum(k * e / s for s, e, k in aggregates) / sum(k for *_, k in aggregates)
                scores[item] = estimate, sum(s for s, *_ in aggregates)
        return self.apply_variance_rule(scores, neighborhoods, self.unweighted, self.by_evidence)

    def apply_variance_rule(self, scores, neighborhoods, unweighted=False, by_evidence=False):
        adjusted = {}
        for item, (score, tie_breaker) in scores.items():
            raters = self.by_item[item]
            members = [(v, w) for group in neighborhoods for v, w in group.items() if v in raters]
            weights = [1 if unweighted else w for _, w in members]
            variance = compute_variance([raters[v] for v, _ in members], weights)
            penalty = self.variance_penalty * variance * (sum(weights) if by_evidence else 1)
            if round(variance, 9) <= self.max_variance:
                adjusted[item] = score - penalty, tie_breaker
        return adjusted

    def find_binary_neighbors(self, source, method):
        """Return the nearest items to `source` by shared raters, with their similarities."""
        raters, sims = self.by_item[source].keys(), {}
        for item, others in self.by_item.items():
            if item != source and (count := len(raters & others.keys())):
                sims[item] = (
                    count / len(raters) / len(others) ** self.damping
                    if method == "item-probability"
                    else count / math.sqrt(len(raters) * len(others))
                )
        return select_top(sims, self.similar)

    def score_by_shared_raters(self, user, method):
        scores = Counter()
        for source in self.by_user[user]:
            for item, sim in self.find_binary_neighbors(source, method).items():
                scores[item] += 1 if self.unweighted else sim
        return {item: (score, 0) for item, score in scores.items()}

    def predict_from_items(self, user, item):
        """Return error-cf's base prediction without the user's own rating of `item`, or None."""
        raters = self.by_item[item].keys() - {user}
        profile = {other: rating for other, rating in self.by_user[user].items() if other != item}
        cosines = [
            len(raters & self.by_item[other].keys())
            / math.sqrt(max(len(raters), 1) * len(self.by_item[other]))
            for other in profile
        ]
        return fmean(profile.values(), cosines) if any(cosines) else None

    def compute_mean_error(self, pairs):
        errors = [
            self.by_user[user][item] - base
            for user, item in pairs
            if (base := self.predict_from_items(user, item)) is not None
        ]
        return fmean(errors) if errors else 0

    def predict_with_errors(self, user, item):
        if (base := self.predict_from_items(user, item)) is None:
            return math.nan
        return (
            base
            + self.compute_mean_error((user, other) for other in self.by_user[user])
            + self.compute_mean_error((other, item) for other in self.by_item[item])
        )

    def mix_beliefs(self, user):
        """Return {item: (mean, variance)} of the belief, written out as a discrete distribution."""
        neighbors, beliefs, step = self.find_similar_users(user), {}, (self.high - self.low) / 4
        for item, raters in self.by_item.items():
            differences = [
                (raters[v] - fmean(self.by_user[v].values()), w)
                for v, w in neighbors.items()
                if v in raters
            ]
            if differences:
                mean, masses = fmean(self.by_user[user].values()), Counter()
                for difference, weight in [(0, 1), *differences]:
                    for offset, mass in ((-step, 0.25), (0, 0.5), (step, 0.25)):
                        rating = min(max(mean + difference + offset, self.low), self.high)
                        masses[rating] += weight * mass
                distribution = list(masses), list(masses.values())
                beliefs[item] = fmean(*distribution), compute_variance(*distribution)
        return beliefs

    def score_by_similar_items(self, user):
        profile, scores = self.by_user[user], Counter()
        for favorite in (item for item in profile if profile[item] == max(profile.values())):
            others = self.by_item.keys() - {favorite}
            sims = {
                item: compute_similarity(self.by_item[favorite], self.by_item[item])
                for item in others
            }
            for item, sim in select_top(sims, self.similar).items():
                scores[item] += 1 if self.unweighted else sim
        return {item: (score, 0) for item, score in scores.items()}

    def count_raters(self):
        return {item: (len(raters), 0) for item, raters in self.by_item.items()}

    def recommend(self, method, user):
        scores = {
            "popular": self.count_raters,
            "trending": self.count_raters,  # These ratings have no times.
            "cf-item": lambda: self.score_by_similar_items(user),
            "item-cosine": lambda: self.score_by_shared_raters(user, method),
            "item-probability": lambda: self.score_by_shared_raters(user, method),
            "error-cf": lambda: {
                item: (self.predict_with_errors(user, item), 0)
                for item in self.score_by_shared_raters(user, "item-cosine")
                if item not in self.by_user[user]
            },
            "belief-cf": lambda: self.apply_variance_rule(
                {item: (mean, 0) for item, (mean, _) in self.mix_beliefs(user).items()},
                [self.find_similar_users(user)],
            ),
            "cf-user": lambda: self.merge_neighborhoods([self.find_similar_users(user)]),
            "trust-bfs": lambda: self.merge_neighborhoods([self.find_bfs_neighbors(user)]),
            "trustwalker-list": lambda: self.merge_neighborhoods(
                [self.compute_stop_probabilities(user)]
            ),
            "trustwalker-list-pure": lambda: self.merge_neighborhoods(
                [self.compute_stop_probabilities(user, pure=True)]
            ),
            "trust-cf": lambda: self.merge_neighborhoods(
                [self.find_similar_users(user), self.find_bfs_neighbors(user)]
            ),
            "trust-cf-weighted": lambda: self.merge_neighborhoods(
                [self.find_similar_users(user), self.find_bfs_neighbors(user)],
                (self.similar, self.trusted),
            ),
            "trust-cf-rw": lambda: self.merge_neighborhoods(
                [
                    self.find_similar_users(user),
                    select_top(self.compute_stop_probabilities(user), self.trusted),
                ]
            ),
        }[method]()
        unrated = scores.keys() - self.by_user[user].keys()
        ranked_items = sorted(
            unrated, key=lambda i: (-round(scores[i][0], 9), -round(scores[i][1], 9), i)
        )
        return [(item, scores[item][0]) for item in ranked_items]
