// Deletes a rating, unless it has foreign properties, whose keys are returned. Both nodes stay.
// :param {user: '1', item: '2', managedKeys: {RATED: []}}
MATCH (user:User {id: $user})
SET user.graphrecLock = true
REMOVE user.graphrecLock
WITH user
MATCH (user)-[edge:RATED]->(item:Item {id: $item})
WITH collect(edge) AS edges, collect(user) + collect(item) AS nodes
WITH edges, nodes, reduce(result = [], edge IN edges |
  result + [key IN keys(edge) WHERE NOT key IN $managedKeys.RATED]) AS foreignKeys
FOREACH (_ IN CASE WHEN foreignKeys = [] THEN [1] ELSE [] END |
  FOREACH (edge IN edges | DELETE edge)
  FOREACH (node IN nodes | REMOVE node:GraphrecRemoved))
RETURN {changed: edges <> [] AND foreignKeys = [], foreignKeys: foreignKeys} AS result
