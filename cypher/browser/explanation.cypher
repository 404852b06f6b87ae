// One explanation, as `graphrec explain --cypher` renders it: the trust links along each path,
// the contributors' ratings of the item, and the ratings that they share with the user.
// :param {user: 'ana', item: 'dune', paths: [['ana', 'bo']], contributors: ['bo'], co_rated: []}
MATCH (user:User {id: $user}), (item:Item {id: $item})
WITH user, item,
  COLLECT { UNWIND $contributors AS id MATCH (other:User {id: id}) RETURN other } AS contributors,
  COLLECT { UNWIND $co_rated AS id MATCH (shared_item:Item {id: id}) RETURN shared_item } AS co_rated
RETURN user, item,
  COLLECT {
    UNWIND $paths AS ids
    UNWIND range(1, size(ids) - 1) AS step
    MATCH path = (source:User {id: ids[step - 1]})-[:TRUSTS]-(target:User {id: ids[step]})
    RETURN DISTINCT path
  } AS trust,
  COLLECT {
    MATCH path = (contributor:User)-[:RATED]->(item) WHERE contributor IN contributors
    RETURN path
  } AS item_ratings,
  COLLECT {
    UNWIND [user] + contributors AS rater
    MATCH path = (rater)-[:RATED]->(shared_item) WHERE shared_item IN co_rated
    RETURN path
  } AS co_ratings
