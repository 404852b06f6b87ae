// Adds an event, unless the user has one of the same item, kind and time. `graphrecWrittenAt`
// protects it from a replace in progress.
// :param {user: '1', item: '100', kind: 'view', at: 1700000000.0, now: 1700000000.0}
MERGE (user:User {id: $user})
SET user.graphrecLock = true
REMOVE user.graphrecLock, user:GraphrecRemoved
MERGE (item:Item {id: $item})
REMOVE item:GraphrecRemoved
WITH user, item, NOT EXISTS { (user)-[:GRAPHREC_EVENT {kind: $kind, at: $at}]->(item) } AS isNew
MERGE (user)-[edge:GRAPHREC_EVENT {kind: $kind, at: $at}]->(item)
SET edge.graphrecWrittenAt = $now
WITH DISTINCT isNew
RETURN {changed: isNew} AS result
