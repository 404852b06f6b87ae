// Empties the change log after a bulk deletion, and skips a sequence so that replicas refetch.
// :param {token: '0123'}
MATCH (schema:Graphrec {key: 'schema'})
SET schema.token = $token
WITH schema, coalesce(schema.sequence, 0) + 1 AS sequence
SET schema.sequence = sequence, schema.deletionSequence = sequence
WITH 1 AS locked
MATCH (entry:GraphrecLogEntry)
DELETE entry
