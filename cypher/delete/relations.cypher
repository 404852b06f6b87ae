// Deletes a batch of dismissals, blocks and events. Repeat until none is left.
// :param {batchSize: 20000}
MATCH ()-[edge:GRAPHREC_DISMISSED|GRAPHREC_BLOCKS|GRAPHREC_EVENT]->()
WITH edge LIMIT $batchSize
DELETE edge
RETURN count(*) AS deletedCount
