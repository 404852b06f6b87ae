// The ids of a batch of users and items to delete.
// :param {batchSize: 20000}
MATCH (node:User|Item)
WHERE node.id IS NOT NULL AND NOT node:GraphrecRemoved
WITH node LIMIT $batchSize
RETURN collect(CASE WHEN node:User THEN node.id END) AS users,
       collect(CASE WHEN node:Item THEN node.id END) AS items
