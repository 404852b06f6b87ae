// The counts that forgetting one user would delete. An unknown user has no row.
// :param {user: '1'}
MATCH (user:User {id: $user})
WITH user,
     COUNT { (user)-[:RATED]->(:Item) } AS ratings,
     COUNT { (user)-[:TRUSTS]-(:User) } AS trusts
WHERE NOT user:GraphrecRemoved OR ratings + trusts > 0
RETURN 1 AS users, 0 AS items, ratings, trusts
