// Uses every label, type and property key that a logged write can use, and leaves nothing behind.
// Neo4j registers each in a transaction of its own, which replicas would take for another client's.
CREATE (node:GraphrecLogEntry:GraphrecForgotten:GraphrecRemoved {
  graphrecLock: true, sequence: 0, deletionSequence: 0, token: '', previousToken: '',
  operations: [], forgottenAt: 0, reputation: 0, hasCommunityData: true, title: '', categories: [],
  graphrecDescription: '', graphrecAvailable: false, graphrecAddedAt: 0, graphrecName: '',
  graphrecPrivate: true})
CREATE (node)-[:RATED {rating: 0, at: 0, graphrecWrittenAt: 0}]->(node),
       (node)-[:TRUSTS {weight: 0}]->(node), (node)-[:GRAPHREC_REMOVED {graphrecType: ''}]->(node),
       (node)-[:GRAPHREC_DISMISSED]->(node), (node)-[:GRAPHREC_BLOCKS]->(node),
       (node)-[:GRAPHREC_EVENT {kind: ''}]->(node),
       (node)-[:RECOMMENDED {rank: 0, score: 0, reason: '', graphrecNamedUser: ''}]->(node)
DETACH DELETE node
