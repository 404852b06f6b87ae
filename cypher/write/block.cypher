// Replaces any trust link with a block, unless the link has foreign properties, whose keys are
// returned. The users are locked in id order, as in write/trust.
// :param {user: '1', other: '2', now: 1700000000.0, managedKeys: {TRUSTS: ['weight']}}
FOREACH (id IN CASE WHEN $user < $other THEN [$user, $other] ELSE [$other, $user] END |
  MERGE (node:User {id: id})
  SET node.graphrecLock = true
  REMOVE node.graphrecLock, node:GraphrecRemoved)
WITH 1 AS locked
MATCH (user:User {id: $user}), (other:User {id: $other})
WITH user, other, COLLECT { MATCH (user)-[link:TRUSTS]->(other) RETURN link } AS links,
     NOT EXISTS { (user)-[:GRAPHREC_BLOCKS]->(other) } AS isNew
WITH user, other, links, isNew, reduce(result = [], link IN links |
  result + [key IN keys(link) WHERE NOT key IN $managedKeys.TRUSTS]) AS foreignKeys
FOREACH (_ IN CASE WHEN foreignKeys = [] THEN [1] ELSE [] END |
  FOREACH (link IN links | DELETE link)
  MERGE (user)-[edge:GRAPHREC_BLOCKS]->(other)
  SET edge.graphrecWrittenAt = $now)
RETURN {changed: foreignKeys = [] AND (isNew OR links <> []), hasDeletedOpposite: links <> [],
        foreignKeys: foreignKeys} AS result
