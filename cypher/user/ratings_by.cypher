// Every rating by some users, as columns, with the items' titles and categories.
// A result of $max_rows rows is truncated.
// :param {ids: ['1', '2'], max_rows: 200000}
UNWIND range(0, size($ids) - 1) AS position
MATCH (user:User {id: $ids[position]})-[rated:RATED]->(item:Item)
WHERE item.id IS :: STRING NOT NULL
WITH position, rated, item LIMIT $max_rows
WITH collect(position) AS positions, collect(item.id) AS neighbor_ids,
     collect(coalesce(rated.rating, false)) AS values, collect(DISTINCT item) AS items
RETURN positions, neighbor_ids, values,
       [item IN items WHERE coalesce(item.title, item.categories) IS NOT NULL
        | [item.id, item.title, item.categories]] AS catalog_rows
