// The ratings by some users, as columns of internal node ids and values. collect() drops nulls,
// so an absent property is sent as false. The caller discards targets that are not items.
// Any `graphrecPrivate` but false makes a rating private, so that a malformed one leaks nothing.
// :param {nodes: [1, 2, 3], hasCommunityData: true}
UNWIND $nodes AS node
MATCH (user)-[rated:RATED]->(item) WHERE id(user) = node
RETURN collect(node) AS sources, collect(id(item)) AS targets,
       collect(coalesce(rated.rating, false)) AS values, collect(coalesce(rated.at, false)) AS times,
       collect(CASE WHEN NOT $hasCommunityData THEN null
                    WHEN rated.graphrecPrivate <> false THEN [node, id(item)] END) AS privatePairs
