// Creates the links that lock_trusters found missing, by node number. Numbers are reused after a
// delete, so this checks each trustee's id, and the caller checks the count.
// :param {sources: [1], targets: [2], ids: ['2'], values: [1.0]}
UNWIND range(0, size($sources) - 1) AS row
MATCH (user) WHERE id(user) = $sources[row]
MATCH (trustee) WHERE id(trustee) = $targets[row] AND 'User' IN labels(trustee) AND trustee.id = $ids[row]
CREATE (user)-[:TRUSTS {weight: $values[row]}]->(trustee)
