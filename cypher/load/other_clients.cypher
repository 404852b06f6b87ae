// The other clients' connections, which a server restart would close.
// :param {client: 'graphrec/example'}
CALL dbms.listConnections() YIELD userAgent
WHERE coalesce(userAgent, '') <> $client
RETURN userAgent
