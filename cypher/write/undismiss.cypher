// Deletes a dismissal. Both nodes stay.
// :param {user: '1', item: '100'}
MATCH (:User {id: $user})-[edge:GRAPHREC_DISMISSED]->(:Item {id: $item})
DELETE edge
WITH count(*) AS edgeCount
RETURN {changed: edgeCount > 0} AS result
