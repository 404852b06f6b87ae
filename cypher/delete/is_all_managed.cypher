// Whether every node is a graphrec record, or a user or item with no foreign label or property.
// The caller compares `edgeCount` with schema/counts to find foreign relationships.
// :param {managedKeys: {User: ['id', 'reputation'], Item: ['id', 'title', 'categories']}}
CALL () { MATCH ()-[edge]->() RETURN count(edge) AS edgeCount }
CALL () {
  MATCH ()-[edge:GRAPHREC_DISMISSED|GRAPHREC_BLOCKS|GRAPHREC_EVENT]->()
  RETURN count(edge) AS relationCount
}
CALL () {
  MATCH (:User)-[edge:RECOMMENDED]->(:Item) WHERE edge.graphrecWrittenAt IS NOT NULL
  RETURN count(edge) AS recommendedCount
}
RETURN edgeCount - relationCount - recommendedCount AS edgeCount, NOT EXISTS {
  MATCH (node) WHERE NOT node:Graphrec AND NOT (
    node.id IS NOT NULL AND size(labels(node)) = 1 AND (node:User OR node:Item)
    AND all(key IN keys(node) WHERE key IN $managedKeys[labels(node)[0]]))
} AS areNodesManaged
