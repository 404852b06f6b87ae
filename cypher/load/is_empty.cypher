// Whether the database holds only the schema record, tombstones, the log and this job's record.
// :param {key: 'example'}
CALL () { MATCH (node) RETURN count(node) AS nodeCount }
CALL () { MATCH (tombstone:GraphrecForgotten) RETURN count(tombstone) AS tombstoneCount }
CALL () {
  MATCH (record:Graphrec) WHERE record.key IN ['schema', $key] RETURN count(record) AS recordCount
}
CALL () { MATCH (entry:GraphrecLogEntry) RETURN count(entry) AS entryCount }
RETURN nodeCount = tombstoneCount + entryCount + recordCount AS isEmpty
