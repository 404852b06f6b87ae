// Deletes a block. Both nodes stay.
// :param {user: '1', other: '2'}
MATCH (:User {id: $user})-[edge:GRAPHREC_BLOCKS]->(:User {id: $other})
DELETE edge
WITH count(*) AS edgeCount
RETURN {changed: edgeCount > 0} AS result
