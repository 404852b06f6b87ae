// The dismissals, blocks and events of some users, as columns of internal node ids, with one record
// for each type and kind. An absent time is sent as false.
// :param {nodes: [1, 2, 3]}
UNWIND $nodes AS node
MATCH (user)-[edge:GRAPHREC_DISMISSED|GRAPHREC_BLOCKS|GRAPHREC_EVENT]->(target)
WHERE id(user) = node
RETURN type(edge) AS type, edge.kind AS kind, collect(node) AS sources,
       collect(id(target)) AS targets, collect(coalesce(edge.at, false)) AS times
