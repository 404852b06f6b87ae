// Upper bounds on the graph's size, from Neo4j's count store.
CALL () { MATCH (node:User) RETURN count(node) AS users }
CALL () { MATCH (node:Item) RETURN count(node) AS items }
CALL () { MATCH (:User)-[rated:RATED]->() RETURN count(rated) AS ratings }
CALL () { MATCH (:User)-[link:TRUSTS]->() RETURN count(link) AS trusts }
CALL () { MATCH ()-[edge:GRAPHREC_DISMISSED]->() RETURN count(edge) AS dismissals }
CALL () { MATCH ()-[edge:GRAPHREC_BLOCKS]->() RETURN count(edge) AS blocks }
CALL () { MATCH ()-[edge:GRAPHREC_EVENT]->() RETURN count(edge) AS events }
RETURN users, items, ratings, trusts, dismissals + blocks + events AS relations
