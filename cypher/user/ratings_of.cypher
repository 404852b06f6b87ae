// Every rating of some items, as columns. A result of $max_rows rows is truncated.
// :param {ids: ['100', '101'], max_rows: 200000}
UNWIND range(0, size($ids) - 1) AS position
MATCH (item:Item {id: $ids[position]})<-[rated:RATED]-(user:User)
WHERE user.id IS :: STRING NOT NULL
WITH position, rated, user LIMIT $max_rows
RETURN collect(position) AS positions, collect(user.id) AS neighbor_ids,
       collect(coalesce(rated.rating, false)) AS values
