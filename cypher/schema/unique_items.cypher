// Item ids are unique.
CREATE CONSTRAINT graphrec_item_id IF NOT EXISTS FOR (item:Item) REQUIRE item.id IS UNIQUE
