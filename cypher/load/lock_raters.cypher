// Locks users until the transaction ends, then lists their RATED relationships as columns of
// numbers. Every MERGE of one needs the same lock, so a missing one is safe to CREATE.
// :param {ids: ['1', '2']}
UNWIND $ids AS id
MERGE (user:User {id: id})
SET user.graphrecLock = true
REMOVE user.graphrecLock
WITH collect(user) AS users
CALL (users) {
  UNWIND range(0, size(users) - 1) AS position
  WITH position, users[position] AS user
  MATCH (user)-[edge:RATED]->(target)
  RETURN collect(position) AS positions, collect(id(target)) AS targets, collect(id(edge)) AS edges
}
RETURN [user IN users | id(user)] AS nodes, positions, targets, edges
