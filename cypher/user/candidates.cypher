// A row for each of some items, with its ratings by some users. Nodes are given by their internal
// ids. An item with more than $max_degree ratings has no row.
// :param {item_nodes: [100, 101], user_nodes: [2, 3], max_degree: 20000}
UNWIND $item_nodes AS node
MATCH (item:Item)
WHERE id(item) = node AND item.id IS :: STRING NOT NULL
  AND COUNT { (item)<-[:RATED]-() } <= $max_degree
CALL (item) {
  MATCH (item)<-[rated:RATED]-(user) WHERE id(user) IN $user_nodes
  RETURN collect(id(user)) AS raters, collect(coalesce(rated.rating, false)) AS values
}
RETURN collect([item.id, item.title, item.categories, raters, values]) AS rows
