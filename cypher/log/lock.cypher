// Takes the lock that orders the change log, until the transaction ends.
MATCH (schema:Graphrec {key: 'schema'})
SET schema.graphrecLock = true
REMOVE schema.graphrecLock
