// Deletes an item's ratings, dismissals and events. delete/nodes then deletes the node in the same
// transaction, which the caller rolls back if a rating had foreign properties.
// :param {item: '100', managedKeys: {RATED: ['rating', 'at']}}
MATCH (item:Item {id: $item})
SET item.graphrecLock = true
REMOVE item.graphrecLock
WITH item
WHERE NOT item:GraphrecRemoved OR EXISTS { (:User)-[:RATED]->(item) }
OPTIONAL MATCH (user:User)-[edge:RATED|GRAPHREC_DISMISSED|GRAPHREC_EVENT]->(item)
WITH item, user, edge,
     [key IN keys(edge) WHERE type(edge) = 'RATED' AND NOT key IN $managedKeys.RATED] AS edgeKeys
WITH count(item) > 0 AS changed, collect(user) AS users, collect(edge) AS edges,
     collect(CASE WHEN edgeKeys <> [] THEN edgeKeys END) AS keyLists
FOREACH (edge IN edges | DELETE edge)
FOREACH (user IN users | REMOVE user:GraphrecRemoved)
RETURN {changed: changed, foreignKeys: keyLists[0]} AS result
