// The properties of locked relationships, by relationship number.
// :param {edges: [1], valueKey: 'rating'}
UNWIND $edges AS number
MATCH ()-[edge]->(target) WHERE id(edge) = number
RETURN collect([number, target.id, edge[$valueKey], edge.at, edge.graphrecWrittenAt,
                edge.graphrecPrivate]) AS rows
