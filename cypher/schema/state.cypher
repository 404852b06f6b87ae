// The schema record, whose properties are null before graphrec's first write, and the keys of the
// unfinished loads and resets. The count store shows relationships that other clients added.
CALL () { MATCH ()-[edge:GRAPHREC_DISMISSED]->() RETURN count(edge) AS dismissalCount }
CALL () { MATCH ()-[edge:GRAPHREC_BLOCKS]->() RETURN count(edge) AS blockCount }
CALL () { MATCH ()-[edge:GRAPHREC_EVENT]->() RETURN count(edge) AS eventCount }
OPTIONAL MATCH (schema:Graphrec {key: 'schema'})
RETURN schema.version AS schema, schema.salt AS salt, schema.ratingScale AS ratingScale,
       schema.isScaleExplicit AS isScaleExplicit,
       schema.hasCommunityData OR dismissalCount + blockCount + eventCount > 0 AS hasCommunityData,
       COLLECT { MATCH (job:GraphrecUnfinished) RETURN job.key } AS unfinished
