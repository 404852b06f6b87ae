// Deletes a batch of TRUSTS relationships that have no foreign property. Repeat until none is left.
// :param {batchSize: 20000, managedKeys: []}
MATCH (source)-[edge:TRUSTS]->(target)
USING SCAN edge:TRUSTS
WHERE source:User AND target:User AND all(key IN keys(edge) WHERE key IN $managedKeys)
WITH edge LIMIT $batchSize
DELETE edge
RETURN count(*) AS deletedCount
