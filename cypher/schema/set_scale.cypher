// Sets or clears the rating scale. An inferred scale never overwrites an explicit one.
// :param {ratingScale: [1.0, 5.0], isExplicit: true}
MATCH (schema:Graphrec {key: 'schema'})
SET schema.graphrecLock = true
REMOVE schema.graphrecLock
WITH schema WHERE $isExplicit OR NOT coalesce(schema.isScaleExplicit, false)
SET schema.ratingScale = $ratingScale, schema.isScaleExplicit = $isExplicit
