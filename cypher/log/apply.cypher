// Applies mutations of one kind, as log/commit does, in a transaction that logs them at its end.
// :param {batch: {rows: [{}]}}
CYPHER replan=skip
UNWIND $batch.rows AS row
CALL (row) {
  RETURN {changed: true} AS result // MUTATION
}
RETURN collect(result) AS results
