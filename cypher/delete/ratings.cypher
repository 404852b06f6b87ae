// Deletes a batch of RATED relationships that have no foreign property. Repeat until none is left.
// :param {batchSize: 20000, managedKeys: []}
MATCH (source)-[edge:RATED]->(target)
USING SCAN edge:RATED
WHERE source:User AND target:Item AND all(key IN keys(edge) WHERE key IN $managedKeys)
WITH edge LIMIT $batchSize
DELETE edge
RETURN count(*) AS deletedCount
