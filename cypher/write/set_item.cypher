// Sets an item's properties, creating it if needed. A null value removes its property.
// :param {item: '100', properties: {title: 'A title', graphrecAvailable: false}}
OPTIONAL MATCH (existing:Item {id: $item})
WITH existing IS NULL OR existing:GraphrecRemoved AS isNew
MERGE (item:Item {id: $item})
SET item.graphrecLock = true
REMOVE item.graphrecLock, item:GraphrecRemoved
WITH item, isNew, [key IN keys($properties) WHERE NOT coalesce(
  item[key] = $properties[key], item[key] IS NULL AND $properties[key] IS NULL)] AS changedKeys
SET item += $properties
RETURN {changed: isNew OR changedKeys <> []} AS result
