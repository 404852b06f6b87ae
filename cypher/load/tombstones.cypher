// The tombstones of the users who were forgotten at or after a time, as columns.
// :param {since: 0.0}
MATCH (tombstone:GraphrecForgotten) WHERE tombstone.forgottenAt >= $since
RETURN collect(tombstone.key) AS tombstoneKeys, collect(tombstone.forgottenAt) AS times
