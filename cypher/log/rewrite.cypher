// Replaces the operations of some log entries.
// :param {entries: [['log:1', []]]}
UNWIND $entries AS row
MATCH (entry:Graphrec {key: row[0]})
SET entry.operations = row[1]
