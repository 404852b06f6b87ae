// The unique id of this database.
CALL db.info() YIELD id
RETURN id
