// Newcomers with links only: users who trust someone and have rated nothing.
MATCH (user:User)
WHERE NOT EXISTS { (user)-[:RATED]->() }
WITH user, COUNT { (user)-[:TRUSTS]->() } AS trusts
WHERE trusts > 0
RETURN user.id AS user, trusts ORDER BY trusts DESC, user LIMIT 100
