// One row if any rating is repeated, or lacks an id at either end. It may read every rating.
MATCH (user:User)
CALL (user) {
  MATCH (user)-[:RATED]->(item:Item)
  WITH count(*) AS rating_count, collect(DISTINCT item) AS items
  RETURN rating_count, size([item IN items WHERE item.id IS :: STRING NOT NULL]) AS item_count
}
WITH user WHERE rating_count > CASE WHEN user.id IS :: STRING NOT NULL THEN item_count ELSE 0 END
RETURN true AS is_irregular LIMIT 1
