// Applies a group of mutations of one kind, and appends the effective ones to the change log.
// The caller puts a query from write/ in place of the marked line, with `row.x` for its `$x`.
// The lock on the schema record makes sequence order equal commit order. There is no row, and no
// write, if the caller's cached schema version, salt or scale is out of date.
// Planning takes a second, so there is one plan: a list parameter outside a map gets a plan for
// each power of ten of its size, and a plan of index seeks does not depend on statistics.
// :param {batch: {rows: [{operation: '["add_user","ana"]'}]}, token: '0123', isDeletion: false, hasCommunityData: false, maxEntries: 10000, schemaVersion: 2, salt: '0123', ratingScale: []}
CYPHER replan=skip
MATCH (schema:Graphrec {key: 'schema'})
SET schema.graphrecLock = true
REMOVE schema.graphrecLock
WITH schema
WHERE schema.version = $schemaVersion AND schema.salt = $salt
  AND coalesce(schema.ratingScale, []) = $ratingScale
CALL () {
  UNWIND $batch.rows AS row
  CALL (row) {
    RETURN {changed: true} AS result // MUTATION
  }
  RETURN collect(result) AS results
}
CALL (results) {
  UNWIND [index IN range(0, size(results) - 1) WHERE results[index].changed] AS index
  UNWIND [CASE WHEN results[index].hasDeletedOpposite THEN $batch.rows[index].oppositeOperation END,
          $batch.rows[index].operation] AS operation
  RETURN collect(operation) AS operations
}
WITH schema, results, operations, schema.token AS previousToken,
     coalesce(schema.sequence, 0) + 1 AS sequence
CREATE (:Graphrec:GraphrecLogEntry {
  key: 'log:' + toString(sequence), token: $token, previousToken: previousToken,
  operations: operations})
SET schema.sequence = sequence, schema.token = $token,
    schema.deletionSequence = CASE WHEN $isDeletion THEN sequence ELSE schema.deletionSequence END,
    schema.hasCommunityData = CASE WHEN $hasCommunityData THEN true ELSE schema.hasCommunityData END
WITH results, sequence, previousToken
CALL (sequence) {
  MATCH (expired:Graphrec {key: 'log:' + toString(sequence - $maxEntries)})
  DELETE expired
}
RETURN results, sequence, previousToken
