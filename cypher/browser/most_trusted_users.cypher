// The users whom the most others trust.
MATCH (user:User)
WITH user, COUNT { (user)<-[:TRUSTS]-() } AS trusted_by
WHERE trusted_by > 0
WITH user, trusted_by ORDER BY trusted_by DESC, user.id LIMIT 25
RETURN user.id AS user, trusted_by, COUNT { (user)-[:RATED]->() } AS ratings
