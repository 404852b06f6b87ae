// Records that a load is about to store a graphrec* field, which readers otherwise skip.
MATCH (schema:Graphrec {key: 'schema'})
SET schema.hasCommunityData = true
