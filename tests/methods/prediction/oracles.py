"""Reference implementations of the published formulas, with the target rating held out."""

import math
from statistics import fmean

import networkx as nx


def build_profiles(ratings, user=None, item=None):
    profiles = {}
    for rater, rated, rating in ratings:
        if (rater, rated) != (user, item):
            profiles.setdefault(rater, {})[rated] = rating
    return profiles


def compute_pearson(a, b):
    shared = sorted(a.keys() & b.keys())
    xs, ys = [a[key] for key in shared], [b[key] for key in shared]
    if len(set(xs)) < 2 or len(set(ys)) < 2:
        return 0.0
    xs, ys = [x - fmean(xs) for x in xs], [y - fmean(ys) for y in ys]
    value = sum(x * y for x, y in zip(xs, ys, strict=True)) / (math.hypot(*xs) * math.hypot(*ys))
    return value if round(value, 9) else 0.0


def sigmoid(value):
    return 1 / (1 + math.exp(-value))


def count_predictions(profiles, producer, item, epsilon):
    """Return how many predictions by `producer` for `item` were correct, and how many made."""
    deviation = profiles[producer][item] - fmean(profiles[producer].values())
    errors = [
        fmean(r for other, r in profile.items() if other != item) + deviation - profile[item]
        for user, profile in profiles.items()
        if user != producer and item in profile and len(profile) > 1
    ]
    return sum(round(abs(error), 9) < epsilon for error in errors), len(errors)


def compute_trust(profiles, producer, items, epsilon):
    counts = [count_predictions(profiles, producer, item, epsilon) for item in items]
    correct, made = map(sum, zip(*counts, strict=True))
    return correct / made if made else 0.0


def apply_resnick_formula(ratings, profiles, user, item, weights):
    if user not in profiles or not any(weights.values()):
        return math.nan
    shift = sum(w * (profiles[p][item] - fmean(profiles[p].values())) for p, w in weights.items())
    rating = fmean(profiles[user].values()) + shift / sum(map(abs, weights.values()))
    values = [value for *_, value in ratings]
    return min(max(rating, min(values)), max(values))


def predict_odonovan(
    ratings, user, item, method, epsilon=1.0, threshold=0.5, trust_level="item", producers=None
):
    profiles = build_profiles(ratings, user, item)
    producer_profiles = {
        p: own_ratings for p, own_ratings in profiles.items() if producers is None or p in producers
    }
    weights = {}
    for producer, own_ratings in producer_profiles.items():
        if item in own_ratings and (sim := compute_pearson(profiles.get(user, {}), own_ratings)):
            t = compute_trust(
                producer_profiles,
                producer,
                [item] if trust_level == "item" else own_ratings,
                epsilon,
            )
            weight = 2 * sim * t / (abs(sim) + t) if method in ("witem", "citem") else sim
            if method in ("resnick", "witem") or round(t, 9) >= threshold:
                weights[producer] = weight
    return apply_resnick_formula(ratings, profiles, user, item, weights)


def build_trust_graph(links, user):
    trust_graph = nx.DiGraph()
    trust_graph.add_node(user)
    trust_graph.add_weighted_edges_from(links)
    return trust_graph


def propagate_trust(links, source, depth, strongest_only):
    trust_graph = build_trust_graph(links, source)
    distance = nx.single_source_shortest_path_length(trust_graph, source, depth)

    def strength(user):
        return max(
            min(
                (trust_graph.edges[link]["weight"] for link in nx.utils.pairwise(path)),
                default=math.inf,
            )
            for path in nx.all_shortest_paths(trust_graph, source, user)
        )

    trusted = {source: 1.0}
    for user in sorted(distance, key=distance.get)[1:]:
        predecessors = [
            u for u in trust_graph.predecessors(user) if distance.get(u) == distance[user] - 1
        ]
        if strongest_only and len(predecessors) > 1:
            predecessors = [
                u for u in predecessors if strength(u) == max(map(strength, predecessors))
            ]
        trusted[user] = fmean(
            [trust_graph[u][user]["weight"] for u in predecessors],
            [trusted[u] for u in predecessors],
        )
    return distance, trusted


def predict_tidaltrust(ratings, links, user, item):
    profiles = build_profiles(ratings, user, item)
    distance, trusted = propagate_trust(links, user, 6, strongest_only=True)
    raters = [u for u in distance if item in profiles.get(u, ())]
    nearest = [u for u in raters if distance[u] == min(map(distance.get, raters))]
    if not nearest:
        return math.nan
    return fmean([profiles[u][item] for u in nearest], [trusted[u] for u in nearest])


def predict_moletrust(ratings, links, user, item, depth):
    profiles = build_profiles(ratings, user, item)
    distance, trusted = propagate_trust(links, user, depth, strongest_only=False)
    weights = {
        u: trusted[u] * (depth - distance[u] + 1) / depth
        for u in distance
        if item in profiles.get(u, ())
    }
    return apply_resnick_formula(ratings, profiles, user, item, weights)


def predict_trustwalker(ratings, links, source, item):
    """(mean, variance), from every walk written out."""
    profiles = build_profiles(ratings, source, item)
    columns = build_profiles([(i, u, r) for u, i, r in ratings], item, source)
    target = columns.get(item, {})
    sims = {
        other: max(compute_pearson(target, column), 0)
        * sigmoid(len(target.keys() & column.keys()) / 2)
        for other, column in columns.items()
    }
    trust_graph, probabilities, returned = build_trust_graph(links, source), [], []

    def walk(user, step, probability):
        own_ratings = profiles.get(user, {}) if user != source else {}
        if item in own_ratings:
            probabilities.append(probability)
            returned.append(own_ratings[item])
            return
        similar = {other: sims[other] for other in own_ratings if sims[other]}
        stop = sigmoid(step / 2) * max(similar.values(), default=0)
        for other, sim in similar.items():
            probabilities.append(probability * stop * sim / sum(similar.values()))
            returned.append(own_ratings[other])
        if step < 6:
            for trustee, link in trust_graph[user].items():
                share = link["weight"] / trust_graph.out_degree(user, "weight")
                walk(trustee, step + 1, probability * (1 - stop) * share)

    walk(source, 0, 1.0)
    if not probabilities:
        return math.nan, math.nan
    mean = fmean(returned, probabilities)
    return mean, fmean([(rating - mean) ** 2 for rating in returned], probabilities)
