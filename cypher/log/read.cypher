// The head of the change log, and up to $pageSize entries after the sequence $after.
// :param {after: 0, pageSize: 1000}
OPTIONAL MATCH (schema:Graphrec {key: 'schema'})
WITH schema, coalesce(schema.sequence, 0) AS head
RETURN head, schema.token AS token, coalesce(schema.deletionSequence, 0) AS deletionSequence,
  COLLECT {
    UNWIND range($after + 1, CASE WHEN head < $after + $pageSize THEN head
                                  ELSE $after + $pageSize END) AS sequence
    MATCH (entry:Graphrec {key: 'log:' + toString(sequence)})
    RETURN [sequence, entry.token, entry.previousToken, entry.operations] ORDER BY sequence
  } AS entries
