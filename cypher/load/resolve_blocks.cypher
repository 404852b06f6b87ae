// Where a load has left both a block and a link, keeps the later: the block only if a single write
// made it after the load began. The load has already deleted the older links that its blocks replace.
// :param {began: 1700000000.0}
MATCH (user)-[block:GRAPHREC_BLOCKS]->(other)
MATCH (user)-[link:TRUSTS]->(other)
WITH block, link, coalesce(block.graphrecWrittenAt > $began, false) AS isBlockLater
DELETE CASE WHEN isBlockLater THEN link ELSE block END
RETURN count(CASE WHEN NOT isBlockLater THEN 1 END) AS deletedCount
