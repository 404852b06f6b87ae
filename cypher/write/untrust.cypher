// Deletes a link, unless it has foreign properties, whose keys are returned. Both nodes stay.
// :param {user: '1', other: '2', managedKeys: {TRUSTS: []}}
MATCH (user:User {id: $user})
SET user.graphrecLock = true
REMOVE user.graphrecLock
WITH user
MATCH (user)-[edge:TRUSTS]->(other:User {id: $other})
WITH collect(edge) AS edges, collect(user) + collect(other) AS nodes
WITH edges, nodes, reduce(result = [], edge IN edges |
  result + [key IN keys(edge) WHERE NOT key IN $managedKeys.TRUSTS]) AS foreignKeys
FOREACH (_ IN CASE WHEN foreignKeys = [] THEN [1] ELSE [] END |
  FOREACH (edge IN edges | DELETE edge)
  FOREACH (node IN nodes | REMOVE node:GraphrecRemoved))
RETURN {changed: edges <> [] AND foreignKeys = [], foreignKeys: foreignKeys} AS result
