// The outgoing trust links of some users, as columns of internal node ids and weights.
// The caller discards targets that are not users.
// :param {nodes: [1, 2, 3]}
UNWIND $nodes AS node
MATCH (user)-[trusts:TRUSTS]->(other) WHERE id(user) = node
RETURN collect(node) AS sources, collect(id(other)) AS targets,
       collect(coalesce(trusts.weight, 1)) AS values
