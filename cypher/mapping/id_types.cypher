// Whether any user's id is text, and whether any is a number.
RETURN EXISTS { MATCH (user:User) WHERE user.id >= '' } AS hasText,
       EXISTS { MATCH (user:User) WHERE user.id >= -Infinity } AS hasNumbers
