// The number of user nodes, of those that have a valid id, and of distinct ids.
MATCH (user:User)
WITH CASE WHEN user.id IS :: STRING NOT NULL THEN user.id END AS id
RETURN count(*) AS nodes, count(id) AS with_id,
       count(DISTINCT CASE WHEN id IS :: STRING THEN id ELSE toString(toInteger(id)) END) AS ids
