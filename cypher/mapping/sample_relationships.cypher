// The number of relationships of one type and, in a sample of them, the labels at their ends.
// The sample leaves out what `batch --write-back` stored.
// :param {sample_size: 100000}
CALL () { MATCH ()-[edge:RATED]->() RETURN count(edge) AS total }
MATCH (source)-[edge:RATED]->(target)
WHERE type(edge) <> 'RECOMMENDED' OR edge.graphrecWrittenAt IS NULL
WITH total, source, target LIMIT $sample_size
RETURN total, labels(source) AS source_labels, labels(target) AS target_labels, count(*) AS count
