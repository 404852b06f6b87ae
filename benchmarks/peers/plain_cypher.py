"""Straightforward Cypher, through the same driver and on the same server as graphrec."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd
from neo4j import GraphDatabase, Session

from graphrec.storage.neo4j.config import ConnectionConfig

_BATCH_SIZE = 10_000

_CONSTRAINTS = (
    "CREATE CONSTRAINT IF NOT EXISTS FOR (user:User) REQUIRE user.id IS UNIQUE",
    "CREATE CONSTRAINT IF NOT EXISTS FOR (item:Item) REQUIRE item.id IS UNIQUE",
)
_MERGE_RATINGS = """
UNWIND $rows AS row
MERGE (user:User {id: row[0]})
MERGE (item:Item {id: row[1]})
MERGE (user)-[rated:RATED]->(item) SET rated.rating = row[2]
"""
_MERGE_TRUST = """
UNWIND $rows AS row
MERGE (user:User {id: row[0]})
MERGE (other:User {id: row[1]})
MERGE (user)-[trusts:TRUSTS]->(other) SET trusts.weight = row[2]
"""
_FETCH_QUERIES = (
    "MATCH (user:User)-[rated:RATED]->(item:Item) RETURN user.id, item.id, rated.rating",
    "MATCH (user:User)-[trusts:TRUSTS]->(other:User) RETURN user.id, other.id, trusts.weight",
)
_CF_USER = """
MATCH (me:User {id: $user})-[mine:RATED]->(:Item)<-[theirs:RATED]-(other:User)
WITH me, other, mine.rating AS x, theirs.rating AS y
WITH me, other, count(*) AS n, sum(x) AS sx, sum(y) AS sy,
     sum(x * x) AS sxx, sum(y * y) AS syy, sum(x * y) AS sxy
WHERE n > 1 AND n * sxx > sx * sx AND n * syy > sy * sy
WITH me, other,
     (n * sxy - sx * sy) / sqrt((n * sxx - sx * sx) * (n * syy - sy * sy))
     / (1 + exp(-n / 2.0)) AS sim
WHERE round(sim, 9) > 0
WITH me, other, sim ORDER BY round(sim, 9) DESC, other.id LIMIT 70
MATCH (other)-[rated:RATED]->(item:Item)
WITH me, item, sum(sim) AS support, sum(sim * rated.rating) AS evidence
WHERE NOT EXISTS { (me)-[:RATED]->(item) }
RETURN item.id AS item
ORDER BY round(evidence / support, 9) DESC, round(support, 9) DESC, item LIMIT $n
"""

OTHER_LABELS = {
    "user": {"label": "Person", "id": "personId"},
    "item": {"label": "Product", "id": "productId"},
    "rating": {"type": "REVIEWED", "value": "stars"},
    "trust": {"type": "FOLLOWS"},
}
_COPY_STATEMENTS = (
    "CREATE CONSTRAINT FOR (person:Person) REQUIRE person.personId IS UNIQUE",
    "CREATE CONSTRAINT FOR (product:Product) REQUIRE product.productId IS UNIQUE",
    """MATCH (user:User)
    CALL (user) { CREATE (:Person {personId: toInteger(user.id)}) } IN TRANSACTIONS""",
    """MATCH (item:Item)
    CALL (item) { CREATE (:Product {productId: toInteger(item.id)}) } IN TRANSACTIONS""",
    """MATCH (user:User)
    CALL (user) {
      MATCH (person:Person {personId: toInteger(user.id)})
      CALL (user, person) {
        MATCH (user)-[rated:RATED]->(item)
        MATCH (product:Product {productId: toInteger(item.id)})
        CREATE (person)-[:REVIEWED {stars: rated.rating}]->(product)
      }
      MATCH (user)-[:TRUSTS]->(other)
      MATCH (followed:Person {personId: toInteger(other.id)})
      CREATE (person)-[:FOLLOWS]->(followed)
    } IN TRANSACTIONS OF 500 ROWS""",
)
_MERGE_RECOMMENDATIONS = """
UNWIND $rows AS row
MATCH (person:Person {personId: row[0]}), (product:Product {productId: row[1]})
MERGE (person)-[recommended:RECOMMENDED]->(product)
SET recommended.rank = row[2], recommended.score = row[3], recommended.reason = row[4]
"""


@contextmanager
def open_session(config: ConnectionConfig) -> Iterator[Session]:
    with (
        GraphDatabase.driver(config.uri, auth=(config.username, config.password)) as driver,
        driver.session(database="neo4j") as session,
    ):
        yield session


def load_frames(session: Session, ratings: pd.DataFrame, trust: pd.DataFrame) -> None:
    """Each frame's first three columns are two ids and a number."""
    for constraint in _CONSTRAINTS:
        session.run(constraint).consume()
    for merge, frame in ((_MERGE_RATINGS, ratings), (_MERGE_TRUST, trust)):
        rows = frame.iloc[:, :3].to_numpy(object).tolist()
        for start in range(0, len(rows), _BATCH_SIZE):
            session.run(merge, rows=rows[start : start + _BATCH_SIZE]).consume()


def fetch_frames(session: Session) -> list[pd.DataFrame]:
    return [pd.DataFrame(session.run(query).values()) for query in _FETCH_QUERIES]


def recommend_cf_user(session: Session, user: str, n: int = 10) -> list[str]:
    return session.run(_CF_USER, user=user, n=n).value()


def copy_under_other_labels(session: Session) -> None:
    """Add a copy of graphrec's graph that `OTHER_LABELS` maps. Every id must be an integer."""
    for statement in _COPY_STATEMENTS:
        session.run(statement).consume()


def merge_recommendations(session: Session, rows: list[list[object]]) -> None:
    """Store `rows` of (user id, item id, rank, score, reason) in the copy."""
    for start in range(0, len(rows), _BATCH_SIZE):
        session.run(_MERGE_RECOMMENDATIONS, rows=rows[start : start + _BATCH_SIZE]).consume()


def delete_recommendations(session: Session) -> None:
    session.run("MATCH ()-[r:RECOMMENDED]->() CALL (r) { DELETE r } IN TRANSACTIONS").consume()
