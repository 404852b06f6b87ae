"""The demo's data: a small synthetic community of readers."""

from itertools import product

import numpy as np
import pandas as pd

from graphrec.datasets.synthetic import CommunitySize, generate_community

NEWCOMER = "nadia"

_USER_NAMES = """
    aaron abeni ada adrian aiko akira alba alex amara amir ana anders anika arjun arlo asha astrid
    bao bea ben bianca boris bruno camila carlos cato celia chen chidi chloe clara cora dalia dana
    daniel dara diego dilara dmitri eden elena eli elif emeka emil emma enzo erik esme eva ezra
    farah fatima felix finn freya gabriel gita goran grace greta hamza hana hassan hugo ida idris
    igor imani ines ingrid irene isaac ivan ivy jamal jana javier jin joel jonas jorge julia juno
    kai kamala karim keiko kenji kiran kofi lars leah leila lena leo liam lina luca lucia luis malik
    marco maria marta mateo maya mei mia milan mina musa naomi nico nils nina noah noor olga omar
    oscar otto pablo paula pedro petra priya rafael ravi rhea rosa ruth sam sana sara sasha selma
    sofia sven tara tariq theo tomas uma vera viktor wei xena yara yuki yusuf zara zoe
"""
# Each category's titles are the product of its prefixes and suffixes.
_TITLE_PARTS_BY_CATEGORY = {
    "Mystery": (
        "Murder at|The Stranger at|Last Train to|A Body at|No Alibi at",
        "Crow Hill|Ashby Quay|Wren Hall|Candle Lane|Fenwick Mill",
    ),
    "Science fiction": (
        "Signals from|The Engines of|Orbiting|Children of|The Long Way to",
        "Tau Ceti|Europa|a Cold Star|Station Nine|the Outer Dark",
    ),
    "Fantasy": (
        "The Crown of|A Song for|The Witch of|Keeper of|The Road to",
        "Emberfall|the Salt Marsh|Thornwood|Nine Rivers|the Glass Isle",
    ),
    "History": (
        "A Short History of|The Age of|Empires of|The Price of|Merchants of",
        "Amber|Paper|Indigo|Iron|Pepper",
    ),
    "Cooking": (
        "A Year of|Weeknight|The Art of|Slow|Grandmother's",
        "Bread|Noodles|Soups|Dumplings|Pickles",
    ),
    "Travel": (
        "Walking|Letters from|A Winter in|By Bicycle through|Lost in",
        "Patagonia|Hokkaido|the Atlas|Lapland|the Azores",
    ),
}


def build_demo_frames() -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return (ratings, trust, items). `NEWCOMER` has no ratings and trusts two active users."""
    user_names, books = np.array(_USER_NAMES.split()), _build_item_frame()
    # Too few ratings to train on, so that a first run has no model to wait for.
    size = CommunitySize(
        len(user_names),
        len(books),
        ratings=1_400,
        links=800,
        tastes=len(_TITLE_PARTS_BY_CATEGORY),
        skew=0.5,
    )
    community = generate_community(size)
    # All categories have the same size, so sorting by cluster aligns the items with the books.
    book_ids = np.empty(len(books), object)
    book_ids[np.argsort(community.item_clusters, kind="stable")] = books["item"]
    ratings = community.ratings.assign(
        user=user_names[community.ratings["user"]], item=book_ids[community.ratings["item"]]
    )
    rating_counts = np.bincount(community.ratings["user"], minlength=len(user_names))
    most_active_users = [
        np.argmax(rating_counts * (community.user_clusters == cluster)) for cluster in (0, 1)
    ]
    links = [
        *user_names[community.trust.to_numpy()],
        *((NEWCOMER, user_names[user]) for user in most_active_users),
    ]
    return ratings, pd.DataFrame(map(tuple, links), columns=["truster", "trustee"]), books


def _build_item_frame() -> pd.DataFrame:
    rows = [
        (title.lower().replace("'", "").replace(" ", "-"), title, category)
        for category, (prefixes, suffixes) in _TITLE_PARTS_BY_CATEGORY.items()
        for title in map(" ".join, product(prefixes.split("|"), suffixes.split("|")))
    ]
    return pd.DataFrame(rows, columns=["item", "title", "category"])
