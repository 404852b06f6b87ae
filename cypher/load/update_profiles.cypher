// As update_catalog, for users. The lock keeps a concurrent forget from leaving a name behind.
// :param {rows: [['1', {graphrecName: 'Ana', graphrecPrivate: null}]]}
UNWIND $rows AS row
MATCH (user:User {id: row[0]})
SET user.graphrecLock = true
REMOVE user.graphrecLock
WITH user, row[1] AS fields
WHERE NOT user:GraphrecRemoved AND any(key IN keys(fields) WHERE NOT coalesce(
  user[key] = fields[key], user[key] IS NULL AND fields[key] IS NULL))
SET user += fields
RETURN collect(user.id) AS changedIds
