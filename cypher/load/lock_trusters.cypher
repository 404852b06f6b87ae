// Locks some users until the transaction ends, then reads the links they have. Every MERGE of a
// link needs the same lock, so what is missing now can be made with a plain CREATE.
// :param {ids: ['1', '2']}
UNWIND $ids AS id
MERGE (user:User {id: id})
SET user.graphrecLock = true
REMOVE user.graphrecLock
WITH collect(user) AS users
RETURN [user IN users | id(user)] AS nodes, COLLECT {
  UNWIND users AS user
  MATCH (user)-[trusts:TRUSTS]->(other)
  RETURN [id(user), id(other), id(trusts), trusts.weight, null]
} AS existing
