// Completes a reset: deletes the job records, the tombstones and the rating scale. The lock keeps
// `hasCommunityData` set for a write that has committed since the nodes were deleted.
MATCH (schema:Graphrec {key: 'schema'})
SET schema.graphrecLock = true
REMOVE schema.graphrecLock, schema.ratingScale, schema.isScaleExplicit
WITH schema
SET schema.hasCommunityData = schema.hasCommunityData AND EXISTS {
  MATCH (node:User|Item) WHERE node.id IS NOT NULL AND NOT node:GraphrecRemoved
}
WITH schema
MATCH (record:GraphrecUnfinished|GraphrecForgotten)
DELETE record
