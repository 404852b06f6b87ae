// The distinct numeric ratings with their frequencies, up to a limit. It reads every rating.
// :param {maxValues: 1000}
MATCH (:User)-[rated:RATED]->(:Item) WHERE rated.rating IS :: INTEGER NOT NULL | FLOAT NOT NULL
WITH toFloat(rated.rating) AS rating, count(*) AS ratingCount WHERE NOT isNaN(rating)
RETURN rating, ratingCount LIMIT $maxValues
