// Whether there is any user with an id, any such item, any rating and any link.
RETURN EXISTS { MATCH (user:User) WHERE user.id IS NOT NULL } AS user,
       EXISTS { MATCH (item:Item) WHERE item.id IS NOT NULL } AS item,
       EXISTS { (:User)-[:RATED]->(:Item) } AS rating,
       EXISTS { (:User)-[:TRUSTS]->(:User) } AS trust
