// Deletes those of the given users and items that have no relationship of graphrec's. A node with a
// foreign relationship, label or property is labelled GraphrecRemoved instead. It keeps every
// property that another application may have written: all but graphrec* and a reputation in [0, 1].
// :param {users: ['1'], items: ['100'], managedKeys: {User: ['id', 'reputation'], Item: ['id', 'title', 'categories']}}
CALL () {
  MATCH (node:User) WHERE node.id IN $users RETURN node, 'User' AS nodeLabel
  UNION ALL
  MATCH (node:Item) WHERE node.id IN $items RETURN node, 'Item' AS nodeLabel
}
SET node.graphrecLock = true
REMOVE node.graphrecLock
WITH node, nodeLabel, COUNT { (node)--() } > 0 AS hasEdges
WHERE CASE WHEN hasEdges THEN NOT EXISTS {
  MATCH (node)-[edge:RATED|TRUSTS]-()
  WHERE 'User' IN labels(startNode(edge))
    AND CASE type(edge) WHEN 'RATED' THEN 'Item' ELSE 'User' END IN labels(endNode(edge))
} AND NOT EXISTS { (node)-[:GRAPHREC_DISMISSED|GRAPHREC_BLOCKS|GRAPHREC_EVENT]-() } ELSE true END
WITH node, nodeLabel, hasEdges
  OR any(name IN labels(node) WHERE NOT name IN [nodeLabel, 'GraphrecRemoved'])
  OR any(key IN keys(node) WHERE NOT key IN $managedKeys[nodeLabel]) AS isShared
FOREACH (_ IN CASE WHEN isShared THEN [1] ELSE [] END |
  SET node:GraphrecRemoved, node.reputation = CASE
    WHEN nodeLabel = 'User' AND node.reputation IS :: FLOAT AND 0 <= node.reputation <= 1 THEN null
    ELSE node.reputation END
  REMOVE node.graphrecName, node.graphrecPrivate, node.graphrecDescription, node.graphrecAvailable,
         node.graphrecAddedAt)
FOREACH (_ IN CASE WHEN isShared THEN [] ELSE [1] END | DELETE node)
RETURN count(CASE nodeLabel WHEN 'User' THEN 1 END) AS users,
       count(CASE nodeLabel WHEN 'Item' THEN 1 END) AS items
