// The distinct lists of categories, to tell an unknown name from one that a subgraph lacks.
MATCH (item:Item)
RETURN collect(DISTINCT item.categories) AS categories
