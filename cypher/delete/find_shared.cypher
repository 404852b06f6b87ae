// The number of ratings and links that have a foreign property, by type.
// :param {managedKeys: {RATED: ['rating', 'at'], TRUSTS: ['weight']}}
MATCH (source)-[edge:RATED|TRUSTS]->(target)
WHERE any(key IN keys(edge) WHERE NOT key IN $managedKeys[type(edge)])
  AND 'User' IN labels(source)
  AND CASE type(edge) WHEN 'RATED' THEN 'Item' ELSE 'User' END IN labels(target)
RETURN type(edge) AS type, count(*) AS edgeCount
