// Deletes the tombstones of the users that a load restores.
// :param {tombstoneKeys: ['forgotten:0123']}
MATCH (tombstone:Graphrec) WHERE tombstone.key IN $tombstoneKeys
DELETE tombstone
