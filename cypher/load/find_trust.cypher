// The TRUSTS relationships between pairs of ids, as candidates for deletion.
// :param {sourceIds: ['1'], targetIds: ['2'], managedKeys: []}
UNWIND range(0, size($sourceIds) - 1) AS row
MATCH (source:User {id: $sourceIds[row]}), (target:User {id: $targetIds[row]})
USING INDEX source:User(id)
USING INDEX target:User(id)
WITH source, target SKIP 0
MATCH (source)-[edge:TRUSTS]->(target)
RETURN source.id AS sourceId, target.id AS targetId,
       [id(edge), id(source), id(target)] AS numbers, edge.at AS at,
       edge.graphrecWrittenAt AS writtenAt,
       any(key IN keys(edge) WHERE NOT key IN $managedKeys) AS isShared
