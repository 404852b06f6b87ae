// The start time of the unfinished job with this key, or null.
// :param {key: 'example'}
OPTIONAL MATCH (job:Graphrec {key: $key})
RETURN job.began AS began
