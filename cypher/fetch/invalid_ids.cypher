// The users and items whose id is not text. A node with no id, no rating and no link belongs to
// another application, and is left out.
CALL () {
  MATCH (user:User) WHERE NOT user.id IS :: STRING NOT NULL
  RETURN 'User' AS kind, user AS node, user.id AS id
  UNION ALL
  MATCH (item:Item) WHERE NOT item.id IS :: STRING NOT NULL
  RETURN 'Item' AS kind, item AS node, item.id AS id
}
WITH kind, node, id
WHERE CASE WHEN id IS NULL THEN EXISTS { (node)-[:RATED|TRUSTS]-(:User|Item) }
           ELSE NOT node:GraphrecRemoved END
RETURN collect([kind, id, elementId(node)]) AS nodes
