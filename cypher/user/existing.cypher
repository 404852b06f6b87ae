// Which of some users and items exist.
// :param {users: ['1'], items: ['100']}
RETURN COLLECT {
  UNWIND $users AS id
  MATCH (user:User {id: id})
  WHERE NOT user:GraphrecRemoved OR EXISTS { (user)-[:RATED|TRUSTS]-(:User|Item) }
  RETURN id
} AS users, COLLECT {
  UNWIND $items AS id
  MATCH (item:Item {id: id})
  WHERE NOT item:GraphrecRemoved OR EXISTS { (item)<-[:RATED]-(:User) }
  RETURN id
} AS items
