// Records that a load or reset is in progress. A repeated job keeps its first start time.
// :param {key: 'example', sources: ['ratings.csv'], tables: ['ratings'], isReplace: false, began: 1700000000.0}
MERGE (job:Graphrec:GraphrecUnfinished {key: $key})
ON CREATE SET job.began = $began
SET job.sources = $sources, job.tables = $tables,
    job.isReplace = $isReplace OR coalesce(job.isReplace, false)
