// A page of items in id order, with their internal node ids, titles and categories, and their other
// fields if $hasCommunityData.
// :param {first_id: '', page_size: 1000, hasCommunityData: true}
MATCH (item:Item) WHERE item.id >= $first_id
WITH item, item.id AS id ORDER BY id LIMIT $page_size
RETURN collect(id) AS ids, collect(id(item)) AS nodes,
       collect(CASE WHEN coalesce(item.title, item.categories) IS NOT NULL
                    THEN [id, item.title, item.categories] END) AS catalog_rows,
       collect(CASE
         WHEN NOT $hasCommunityData THEN null
         WHEN coalesce(item.graphrecDescription, item.graphrecAvailable, item.graphrecAddedAt) IS NOT NULL
         THEN [id, item.graphrecDescription, item.graphrecAvailable, item.graphrecAddedAt]
       END) AS field_rows
