// Sets a rating, unless the stored time is in ($at, $horizon]: the rule of conflicts.py. Setting and
// removing a property takes the user's lock before any read. `graphrecWrittenAt` protects the
// rating from a load in progress.
// :param {user: '1', item: '100', rating: 4.0, at: null, isPrivate: false, horizon: 1700000000.0, now: 1700000000.0, tombstoneKey: 'forgotten:0123', managedKeys: {RATED: ['rating', 'at']}}
MERGE (user:User {id: $user})
SET user.graphrecLock = true
REMOVE user.graphrecLock, user:GraphrecRemoved
MERGE (item:Item {id: $item})
REMOVE item:GraphrecRemoved
MERGE (user)-[edge:RATED]->(item)
WITH edge, CASE
  WHEN edge.at IS :: INTEGER | FLOAT THEN edge.at / CASE WHEN edge.at > 1e12 THEN 1e3 ELSE 1.0 END
  WHEN edge.at IS :: ZONED DATETIME | LOCAL DATETIME | DATE
    THEN datetime(toString(edge.at)).epochMillis / 1e3
END AS storedAt
WITH collect(edge) AS edges,
     count(CASE WHEN $at < storedAt <= $horizon THEN 1 END) > 0 AS isSuperseded
WITH edges, isSuperseded, NOT isSuperseded AND (size(edges) > 1 OR NOT coalesce(
  edges[0].rating = $rating AND coalesce(edges[0].at, 'none') = coalesce($at, 'none')
  AND coalesce(edges[0].graphrecPrivate, false) = $isPrivate, false)
) AS changed
CALL (edges, isSuperseded, changed) {
  WITH edges WHERE changed OR (NOT isSuperseded AND EXISTS { (:GraphrecUnfinished) })
  FOREACH (edge IN edges |
    SET edge.rating = $rating, edge.at = $at, edge.graphrecWrittenAt = $now,
        edge.graphrecPrivate = CASE WHEN $isPrivate THEN true END)
  WITH edges, [edge IN edges WHERE all(key IN keys(edge) WHERE key IN $managedKeys.RATED)] AS managed
  FOREACH (duplicate IN CASE WHEN managed = edges THEN managed[1..] ELSE managed END |
    DELETE duplicate)
  WITH 1 AS written
  MATCH (tombstone:Graphrec {key: $tombstoneKey})
  DELETE tombstone
}
RETURN {changed: changed, isSuperseded: isSuperseded} AS result
