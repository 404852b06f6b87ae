// The number of users, items, ratings and links. Neo4j counts relationships by the label at one
// end, so they are traversed only if foreign data uses the same types at both ends.
WITH COUNT { MATCH (node:User) WHERE node.id IS NOT NULL } AS users,
     COUNT { MATCH (node:Item) WHERE node.id IS NOT NULL } AS items
CALL () {
  OPTIONAL MATCH (node:GraphrecRemoved)
  WHERE NOT EXISTS { (node)-[:RATED|TRUSTS]-(:User|Item) }
  RETURN count(CASE WHEN node:User THEN 1 END) AS removedUsers,
         count(CASE WHEN node:Item THEN 1 END) AS removedItems
}
CALL () { MATCH ()-[r:RATED]->() RETURN count(r) AS ratedCount }
CALL () { MATCH (:User)-[r:RATED]->() RETURN count(r) AS ratedFromUsers }
CALL () { MATCH ()-[r:RATED]->(:Item) RETURN count(r) AS ratedToItems }
CALL () { MATCH ()-[r:TRUSTS]->() RETURN count(r) AS trustsCount }
CALL () { MATCH (:User)-[r:TRUSTS]->() RETURN count(r) AS trustsFromUsers }
CALL () { MATCH ()-[r:TRUSTS]->(:User) RETURN count(r) AS trustsToUsers }
RETURN users - removedUsers AS users,
       items - removedItems AS items,
       CASE ratedCount WHEN ratedFromUsers THEN ratedToItems
                     ELSE COUNT { (:User)-[:RATED]->(:Item) } END AS ratings,
       CASE trustsCount WHEN trustsFromUsers THEN trustsToUsers
                      ELSE COUNT { (:User)-[:TRUSTS]->(:User) } END AS trusts
