// Removes the stored reasons that name any of some users. It reads every RECOMMENDED relationship.
// :param {users: ['ana']}
MATCH ()-[recommended:RECOMMENDED]->() WHERE recommended.graphrecNamedUser IN $users
REMOVE recommended.reason, recommended.graphrecNamedUser
