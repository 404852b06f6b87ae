// Replaces the RECOMMENDED relationships that graphrec wrote for some users. A node is given by its
// internal id, and by its id in case Neo4j has reused that. A deleted user or item is skipped.
// The ids are compared as lists, so that the planner does not choose a slower index seek.
// An entry is [position in $items, rank, score, reason, the user whom the reason names].
// :param {batch: {items: [[100, 'dune']], lists: [[1, 'ana', [[0, 1, 4.5, 'popular', null]]]]}, now: 1700000000.0}
WITH COLLECT {
  UNWIND $batch.items AS key
  OPTIONAL MATCH (item:Item)
  WHERE id(item) = key[0] AND [item.id] = [key[1]]
    AND (NOT item:GraphrecRemoved OR EXISTS { (item)<-[:RATED]-(:User) })
  RETURN item
} AS items
UNWIND $batch.lists AS list
MATCH (user:User)
WHERE id(user) = list[0] AND [user.id] = [list[1]]
  AND (NOT user:GraphrecRemoved OR EXISTS { (user)-[:RATED|TRUSTS]-(:User|Item) })
SET user.graphrecLock = true
REMOVE user.graphrecLock
WITH items, user, list
CALL (user) {
  MATCH (user)-[earlier:RECOMMENDED]->(:Item) WHERE earlier.graphrecWrittenAt IS NOT NULL
  DELETE earlier
}
UNWIND list[2] AS entry
WITH user, entry, items[entry[0]] AS item WHERE item IS NOT NULL
CREATE (user)-[:RECOMMENDED {rank: entry[1], score: entry[2], reason: entry[3],
                             graphrecNamedUser: entry[4], graphrecWrittenAt: $now}]->(item)
RETURN count(*) AS createdCount
