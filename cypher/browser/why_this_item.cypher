// An item's raters within two trust links of a user, by path length and then rating.
// For the contributors to one method's score, run `graphrec explain USER ITEM --cypher`.
// :param {user: 'ana', item: 'dune'}
MATCH (user:User {id: $user}), (item:Item {id: $item})
RETURN user, item,
  COLLECT {
    MATCH path = (user)-[:TRUSTS*1..2]->(rater:User)-[rated:RATED]->(item) WHERE rater <> user
    RETURN path ORDER BY length(path), rated.rating DESC, rater.id LIMIT 25
  } AS paths
