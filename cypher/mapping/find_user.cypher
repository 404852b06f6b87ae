// A lookup by id, whose plan shows whether the id has an index.
// :param {user: '1'}
MATCH (user:User {id: $user})
RETURN user
