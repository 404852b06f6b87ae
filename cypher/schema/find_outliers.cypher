// The number of ratings outside a scale, with one example. It reads every rating.
// :param {minimum: 1.0, maximum: 5.0}
MATCH (user:User)-[rated:RATED]->(item:Item)
WHERE rated.rating < $minimum OR rated.rating > $maximum
RETURN count(*) AS outlierCount, max([rated.rating, user.id, item.id]) AS example
