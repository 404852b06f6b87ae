// Every rating by a user and by some other users, as columns of internal node ids. It reads no
// item, so the caller must confirm those that it selects. $max_rows rows are a truncated result.
// Position 0 is the user, and position 1 the first of $nodes.
// :param {user: '1', nodes: [2, 3], max_rows: 200000}
MATCH (user:User {id: $user})
WITH [id(user)] + $nodes AS nodes
UNWIND range(0, size(nodes) - 1) AS position
MATCH (rater)-[rated:RATED]->(item) WHERE id(rater) = nodes[position]
WITH position, rated, item LIMIT $max_rows
RETURN collect(position) AS positions, collect(id(item)) AS item_nodes,
       collect(coalesce(rated.rating, false)) AS values
