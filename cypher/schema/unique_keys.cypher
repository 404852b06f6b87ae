// The keys of graphrec's own records are unique.
CREATE CONSTRAINT graphrec_key IF NOT EXISTS FOR (record:Graphrec) REQUIRE record.key IS UNIQUE
