// The titles and categories of every item node that has one of some ids.
// :param {ids: ['100', '101']}
UNWIND $ids AS id
MATCH (item:Item {id: id})
RETURN collect([item.id, item.title, item.categories]) AS catalog_rows
