// A web of trust: up to 20 users whom a user trusts, and up to 5 whom each of them trusts.
// :param {user: 'ana'}
MATCH (user:User {id: $user})
OPTIONAL MATCH first_hop = (user)-[link:TRUSTS]->(trustee:User)
WITH user, first_hop, trustee ORDER BY link.weight DESC, trustee.id LIMIT 20
RETURN user, first_hop,
  COLLECT {
    MATCH path = (trustee)-[next_link:TRUSTS]->(other:User) WHERE other <> user
    RETURN path ORDER BY next_link.weight DESC, other.id LIMIT 5
  } AS second_hop
