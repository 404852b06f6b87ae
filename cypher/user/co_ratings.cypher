// A user's ratings, and every other user's ratings of the same items. A user who shares only one
// item has a similarity of 0 and is left out. Items are given by their position in `item_ids`.
// There is no row for an unknown user. If `row_count` reaches $max_rows, the result is truncated.
// :param {user: '1', max_rows: 200000}
MATCH (user:User {id: $user})
WHERE NOT user:GraphrecRemoved OR EXISTS { (user)-[:RATED|TRUSTS]-(:User|Item) }
CALL (user) {
  MATCH (user)-[rated:RATED]->(item:Item) WHERE item.id IS :: STRING NOT NULL
  RETURN collect(item) AS items, collect(item.id) AS item_ids,
         collect(coalesce(rated.rating, false)) AS own_ratings
}
CALL (user, items) {
  UNWIND CASE WHEN size(items) > 1 THEN range(0, size(items) - 1) END AS position
  WITH position, items[position] AS item
  MATCH (item)<-[rated:RATED]-(other)
  WITH other, position, rated LIMIT $max_rows
  WITH other, collect(position) AS positions, collect(rated) AS shared
  WITH size(positions) AS shared_count,
       CASE WHEN size(positions) > 1 AND other:User AND other <> user
                 AND other.id IS :: STRING NOT NULL
            THEN [other.id, positions, [rated IN shared | rated.rating], id(other)] END AS row
  RETURN sum(shared_count) AS row_count, collect(row) AS co_raters
}
RETURN item_ids, own_ratings, row_count, co_raters
