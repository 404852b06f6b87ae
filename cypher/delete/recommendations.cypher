// Deletes a batch of the recommendations that graphrec wrote for some users, or of some items.
// Repeat until none is left.
// :param {users: ['1'], items: ['100'], batchSize: 20000}
CALL () { MATCH ()-[edge:RECOMMENDED]->() RETURN count(edge) AS total }
WITH total WHERE total > 0
CALL () {
  MATCH (user:User)-[edge:RECOMMENDED]->(:Item) WHERE user.id IN $users RETURN edge
  UNION ALL
  MATCH (item:Item)<-[edge:RECOMMENDED]-(:User) WHERE item.id IN $items RETURN edge
}
WITH edge WHERE edge.graphrecWrittenAt IS NOT NULL
WITH DISTINCT edge LIMIT $batchSize
DELETE edge
RETURN count(*) AS deletedCount
