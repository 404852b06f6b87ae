// Sets properties on locked relationships, by relationship number.
// :param {rows: [[1, {rating: 4.0}]]}
UNWIND $rows AS row
MATCH ()-[edge]->() WHERE id(edge) = row[0]
SET edge += row[1]
