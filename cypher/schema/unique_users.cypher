// User ids are unique. This makes MERGE safe, and creates the index that queries start from.
CREATE CONSTRAINT graphrec_user_id IF NOT EXISTS FOR (user:User) REQUIRE user.id IS UNIQUE
