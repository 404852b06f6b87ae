// Sets a user's profile, creating the user if needed. A null value removes its property.
// :param {user: '1', properties: {graphrecName: 'Ana', graphrecPrivate: true}}
OPTIONAL MATCH (existing:User {id: $user})
WITH existing IS NULL OR existing:GraphrecRemoved AS isNew
MERGE (user:User {id: $user})
SET user.graphrecLock = true
REMOVE user.graphrecLock, user:GraphrecRemoved
WITH user, isNew, [key IN keys($properties) WHERE NOT coalesce(
  user[key] = $properties[key], user[key] IS NULL AND $properties[key] IS NULL)] AS changedKeys
SET user += $properties
RETURN {changed: isNew OR changedKeys <> []} AS result
