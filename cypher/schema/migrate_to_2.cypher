// Adds the tombstone salt and the inferred rating scale. Only the first process to get here does.
// :param {salt: '0123', ratingScale: [1.0, 5.0]}
MATCH (schema:Graphrec {key: 'schema'})
SET schema.graphrecLock = true
REMOVE schema.graphrecLock
WITH schema WHERE schema.salt IS NULL
SET schema.salt = $salt, schema.ratingScale = $ratingScale
