// Raises the schema version. The lock keeps a slower concurrent migration from lowering it.
// :param {version: 1}
MERGE (schema:Graphrec {key: 'schema'})
SET schema.graphrecLock = true
REMOVE schema.graphrecLock
WITH schema WHERE coalesce(schema.version, 0) < $version
SET schema.version = $version
