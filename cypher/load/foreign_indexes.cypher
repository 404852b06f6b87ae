// The indexes that neither graphrec nor Neo4j created. Every Community constraint has an index.
SHOW INDEXES YIELD name, type
WHERE type <> 'LOOKUP' AND NOT name STARTS WITH 'graphrec_'
RETURN name
