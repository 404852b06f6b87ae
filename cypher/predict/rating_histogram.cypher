// The distinct ratings in ascending order, with their frequencies. It scans every rating.
// If $limit values are returned, the result is incomplete.
// :param {limit: 100000}
MATCH (:User)-[rated:RATED]->(:Item)
WITH rated.rating AS rating, count(*) AS frequency
ORDER BY rating LIMIT $limit
RETURN collect(rating) AS ratings, collect(frequency) AS frequencies
