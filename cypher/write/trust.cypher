// Sets a trust link, replacing any block. The users are locked in id order, so that concurrent
// links in opposite directions do not deadlock. `graphrecWrittenAt` protects the link from a load
// in progress.
// :param {user: '1', other: '2', weight: 1.0, now: 1700000000.0, tombstoneKey: 'forgotten:0123', managedKeys: {TRUSTS: ['weight']}}
FOREACH (id IN CASE WHEN $user < $other THEN [$user, $other] ELSE [$other, $user] END |
  MERGE (node:User {id: id})
  SET node.graphrecLock = true
  REMOVE node.graphrecLock, node:GraphrecRemoved)
WITH 1 AS locked
MATCH (user:User {id: $user}), (other:User {id: $other})
OPTIONAL MATCH (user)-[block:GRAPHREC_BLOCKS]->(other)
DELETE block
WITH user, other, count(block) > 0 AS wasBlocked
MERGE (user)-[edge:TRUSTS]->(other)
WITH wasBlocked, collect(edge) AS edges
WITH wasBlocked, edges,
     wasBlocked OR size(edges) > 1 OR NOT coalesce(edges[0].weight = $weight, false) AS changed
CALL (edges, changed) {
  WITH edges WHERE changed OR EXISTS { (:GraphrecUnfinished) }
  FOREACH (edge IN edges | SET edge.weight = $weight, edge.graphrecWrittenAt = $now)
  WITH edges, [edge IN edges WHERE all(key IN keys(edge) WHERE key IN $managedKeys.TRUSTS)] AS managed
  FOREACH (duplicate IN CASE WHEN managed = edges THEN managed[1..] ELSE managed END |
    DELETE duplicate)
  WITH 1 AS written
  MATCH (tombstone:Graphrec {key: $tombstoneKey})
  DELETE tombstone
}
RETURN {changed: changed, hasDeletedOpposite: wasBlocked} AS result
