// Users and items that graphrec has deleted, whose nodes stay for the sake of other data.
MATCH (node:GraphrecRemoved)
WHERE NOT EXISTS { (node)-[:RATED|TRUSTS]-(:User|Item) }
RETURN collect(id(node)) AS nodes
