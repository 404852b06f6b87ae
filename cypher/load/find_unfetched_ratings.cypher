// The RATED relationships of each user whose out-degree differs from that in the fetched graph,
// which omits malformed and duplicate relationships.
// :param {degrees: {`1`: 3}, managedKeys: []}
MATCH (source:User)
WHERE COUNT { (source)-[:RATED]->() }
   <> CASE WHEN source.id IS :: STRING NOT NULL THEN coalesce($degrees[source.id], 0) ELSE 0 END
MATCH (source)-[edge:RATED]->(target:Item)
RETURN source.id AS sourceId, target.id AS targetId,
       [id(edge), id(source), id(target)] AS numbers, edge.at AS at,
       edge.graphrecWrittenAt AS writtenAt,
       any(key IN keys(edge) WHERE NOT key IN $managedKeys) AS isShared
