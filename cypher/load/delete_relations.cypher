// Deletes the rows of create_relations, except those that a single write made after the load began.
// :param {type: 'GRAPHREC_EVENT', rows: [['1', '100', 'view', 1700000000.0]], began: 1700000000.0}
UNWIND $rows AS row
MATCH (user:User {id: row[0]})
OPTIONAL MATCH (item:Item {id: CASE WHEN $type <> 'GRAPHREC_BLOCKS' THEN row[1] END})
OPTIONAL MATCH (other:User {id: CASE WHEN $type = 'GRAPHREC_BLOCKS' THEN row[1] END})
SET user.graphrecLock = true
REMOVE user.graphrecLock
WITH row, user, coalesce(item, other) AS target
MATCH (user)-[edge:GRAPHREC_DISMISSED|GRAPHREC_BLOCKS|GRAPHREC_EVENT]->(target)
WHERE type(edge) = $type AND NOT coalesce(edge.graphrecWrittenAt > $began, false)
  AND (row[2] IS NULL OR (edge.kind = row[2] AND coalesce(edge.at, 'none') = coalesce(row[3], 'none')))
DELETE edge
RETURN count(*) AS deletedCount
