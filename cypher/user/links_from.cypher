// One level of a breadth-first search: the outgoing trust links of some users, as columns.
// A result of $max_rows rows is truncated.
// :param {ids: ['1', '2'], max_rows: 200000}
UNWIND range(0, size($ids) - 1) AS position
MATCH (user:User {id: $ids[position]})-[trusts:TRUSTS]->(other:User)
WHERE other.id IS :: STRING NOT NULL
WITH position, user, trusts, other LIMIT $max_rows
RETURN collect(position) AS positions, collect(other.id) AS neighbor_ids,
       collect(coalesce(trusts.weight, 1)) AS values, collect(id(other)) AS neighbor_nodes
