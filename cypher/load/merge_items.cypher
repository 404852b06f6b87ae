// Creates the missing items. Returns each node number, and the ids that were created or restored.
// This is faster than MERGE. A concurrent insert violates the constraint, and the caller retries.
// :param {ids: ['1', '2']}
UNWIND $ids AS id
OPTIONAL MATCH (existing:Item {id: id})
CALL (id, existing) {
  WITH id WHERE existing IS NULL
  CREATE (item:Item {id: id})
  RETURN max(id(item)) AS createdNode
}
WITH existing, createdNode,
     CASE WHEN existing IS NULL OR existing:GraphrecRemoved THEN id END AS createdId
REMOVE existing:GraphrecRemoved
RETURN collect(coalesce(createdNode, id(existing))) AS nodes, collect(createdId) AS createdIds
