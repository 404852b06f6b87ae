// Sets profile trust on some users and item trust on their ratings, for Neo4j Browser.
// `items` maps an item's id to its item trust; any other rating has the property removed.
// :param {users: [{id: '1', reputation: 0.6, items: {`100`: 0.5}}]}
UNWIND $users AS row
MATCH (user:User {id: row.id})
SET user.reputation = row.reputation
WITH user, row.items AS itemTrust
MATCH (user)-[rated:RATED]->(item:Item)
SET rated.reputation = itemTrust[item.id]
