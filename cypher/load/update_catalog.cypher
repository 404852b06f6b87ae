// Sets the given properties where they differ; null removes one. Returns the changed items' ids.
// :param {rows: [['100', {title: 'A title', categories: ['drama']}]]}
UNWIND $rows AS row
MATCH (item:Item {id: row[0]})
WHERE any(key IN keys(row[1]) WHERE NOT coalesce(
  item[key] = row[1][key], item[key] IS NULL AND row[1][key] IS NULL))
  AND NOT item:GraphrecRemoved
SET item += row[1]
RETURN collect(row[0]) AS changedIds
