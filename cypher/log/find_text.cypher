// The log entries with an operation that contains $text.
// :param {text: '"ana"'}
MATCH (entry:GraphrecLogEntry)
WHERE any(operation IN entry.operations WHERE operation CONTAINS $text)
RETURN collect([entry.key, entry.operations]) AS entries
