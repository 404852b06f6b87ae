// Deletes a user's ratings, dismissals, events, and links and blocks in both directions, and stores
// a tombstone. delete/nodes then deletes the node in the same transaction. Foreign properties of a
// rating or link move to a relationship of a type that graphrec does not read.
// :param {user: '1', tombstoneKey: 'forgotten:0123', now: 1700000000.0, managedKeys: {RATED: ['rating', 'at'], TRUSTS: ['weight']}}
MATCH (user:User {id: $user})
SET user.graphrecLock = true
REMOVE user.graphrecLock
WITH user
WITH user, COLLECT { MATCH (user)-[rated:RATED]->(:Item) RETURN rated }
         + COLLECT { MATCH (user)-[trusts:TRUSTS]-(:User) RETURN DISTINCT trusts } AS edges
WHERE edges <> [] OR NOT user:GraphrecRemoved
MERGE (tombstone:Graphrec:GraphrecForgotten {key: $tombstoneKey})
SET tombstone.forgottenAt = $now
WITH user, edges
CALL (user) {
  MATCH (user)-[edge:GRAPHREC_DISMISSED|GRAPHREC_BLOCKS|GRAPHREC_EVENT]-()
  DELETE edge
}
CALL (edges) {
  UNWIND edges AS edge
  WITH edge, startNode(edge) AS source, endNode(edge) AS target
  WHERE any(key IN keys(edge) WHERE NOT key IN $managedKeys[type(edge)])
  CREATE (source)-[retained:GRAPHREC_REMOVED]->(target)
  SET retained = properties(edge), retained.graphrecType = type(edge)
  REMOVE retained.graphrecWrittenAt, retained.graphrecPrivate
  FOREACH (_ IN CASE type(edge) WHEN 'RATED' THEN [1] ELSE [] END |
    REMOVE retained.rating, retained.at, retained.reputation)
  FOREACH (_ IN CASE type(edge) WHEN 'TRUSTS' THEN [1] ELSE [] END | REMOVE retained.weight)
  RETURN count(*) AS edgeCount
}
FOREACH (edge IN edges | DELETE edge)
RETURN count(*) > 0 AS changed, sum(edgeCount) AS sharedCount
