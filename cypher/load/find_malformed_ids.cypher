// The ids that are not strings, whose nodes the fetched graph omits.
MATCH (node:User|Item)
WHERE NOT node.id IS :: STRING AND NOT node:GraphrecRemoved
RETURN collect(CASE WHEN node:User THEN node.id END) AS users,
       collect(CASE WHEN node:Item THEN node.id END) AS items
