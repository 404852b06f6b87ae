// Deletes relationships, given as the numbers of the relationship, its source and its target.
// Under the source's lock, it skips any that was written after the load began or has gained a
// foreign property.
// :param {rows: [[1, 2, 3]], began: 1700000000.0, managedKeys: ['weight']}
UNWIND $rows AS row
MATCH (source) WHERE id(source) = row[1]
SET source.graphrecLock = true
REMOVE source.graphrecLock
WITH collect(row) AS lockedRows
UNWIND lockedRows AS row
MATCH (source)-[edge]->(target)
WHERE id(edge) = row[0] AND [id(source), id(target)] = row[1..]
  AND NOT coalesce(edge.graphrecWrittenAt > $began, false)
  AND all(key IN keys(edge) WHERE key IN $managedKeys)
DELETE edge
RETURN count(*) AS deletedCount
