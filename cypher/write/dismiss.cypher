// Adds a dismissal. `graphrecWrittenAt` protects it from a replace in progress.
// :param {user: '1', item: '100', now: 1700000000.0}
MERGE (user:User {id: $user})
SET user.graphrecLock = true
REMOVE user.graphrecLock, user:GraphrecRemoved
MERGE (item:Item {id: $item})
REMOVE item:GraphrecRemoved
WITH user, item, NOT EXISTS { (user)-[:GRAPHREC_DISMISSED]->(item) } AS isNew
MERGE (user)-[edge:GRAPHREC_DISMISSED]->(item)
SET edge.graphrecWrittenAt = $now
WITH DISTINCT isNew
RETURN {changed: isNew} AS result
