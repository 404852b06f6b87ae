// Deletes the records of the jobs that this load completes: attempts on the same rows or files,
// and after a replace, every earlier job on the replaced tables. Only a replace completes a
// replace. A reset, and a job from schema 1, has no `tables`.
// :param {key: 'example', sources: ['ratings.csv'], tables: ['ratings'], isReplace: false, now: 1700000000.0}
MATCH (job:GraphrecUnfinished)
WITH job, job.key = $key
  OR (size(job.sources) > 0 AND all(source IN job.sources WHERE source IN $sources)) AS isSameInput
WHERE CASE
  WHEN $isReplace THEN isSameInput
    OR (job.began <= $now AND all(name IN coalesce(job.tables, []) WHERE name IN $tables))
  ELSE isSameInput AND NOT coalesce(job.isReplace, false)
END
DELETE job
