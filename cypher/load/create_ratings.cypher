// Creates the ratings that lock_raters found missing, by node number. Numbers are reused after a
// delete, so this checks each item's id, and the caller checks the count.
// :param {sources: [1], targets: [2], ids: ['100'], values: [4.0], times: null, privateFlags: null}
UNWIND range(0, size($sources) - 1) AS row
MATCH (user) WHERE id(user) = $sources[row]
MATCH (item) WHERE id(item) = $targets[row] AND 'Item' IN labels(item) AND item.id = $ids[row]
CREATE (user)-[:RATED {rating: $values[row], at: $times[row], graphrecPrivate: $privateFlags[row]}]->(item)
