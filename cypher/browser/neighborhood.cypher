// A user's outgoing and incoming trust links and top-rated items, limited to fit a screen.
// :param {user: 'ana'}
MATCH (user:User {id: $user})
RETURN user,
  COLLECT {
    MATCH path = (user)-[link:TRUSTS]->(other:User)
    RETURN path ORDER BY link.weight DESC, other.id LIMIT 25
  } AS trusts,
  COLLECT {
    MATCH path = (user)<-[link:TRUSTS]-(other:User)
    RETURN path ORDER BY link.weight DESC, other.id LIMIT 10
  } AS trusted_by,
  COLLECT {
    MATCH path = (user)-[rated:RATED]->(item:Item)
    RETURN path ORDER BY rated.rating DESC, item.id LIMIT 15
  } AS top_rated
