// Creates the missing dismissals, blocks or events among distinct rows of [user, target, kind?,
// time?]. A node that was deleted during the load stays deleted.
// :param {type: 'GRAPHREC_EVENT', rows: [['1', '100', 'view', 1700000000.0]]}
UNWIND $rows AS row
MATCH (user:User {id: row[0]})
OPTIONAL MATCH (item:Item {id: CASE WHEN $type <> 'GRAPHREC_BLOCKS' THEN row[1] END})
OPTIONAL MATCH (other:User {id: CASE WHEN $type = 'GRAPHREC_BLOCKS' THEN row[1] END})
SET user.graphrecLock = true, other.graphrecLock = true
REMOVE user.graphrecLock, other.graphrecLock
WITH row, user, coalesce(item, other) AS target
WHERE NOT user:GraphrecRemoved AND NOT target:GraphrecRemoved AND NOT EXISTS {
  MATCH (user)-[edge:GRAPHREC_DISMISSED|GRAPHREC_BLOCKS|GRAPHREC_EVENT]->(target)
  WHERE type(edge) = $type AND coalesce(edge.kind, '') = coalesce(row[2], '')
    AND coalesce(edge.at, 'none') = coalesce(row[3], 'none')
}
CREATE (user)-[:$($type) {kind: row[2], at: row[3]}]->(target)
RETURN count(*) AS createdCount
