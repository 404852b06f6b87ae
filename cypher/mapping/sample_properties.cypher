// For each property in a sample of the users, or else of the ratings: how many values it has, how
// many distinct ones that could be ids, how many that are numeric, and their types.
// The record with a null key gives the size of the sample.
// :param {node_limit: 10000, relationship_limit: 0}
CALL () {
  MATCH (user:User)
  RETURN properties(user) AS properties LIMIT $node_limit
  UNION ALL
  MATCH (:User)-[rated:RATED]->(:Item)
  RETURN properties(rated) AS properties LIMIT $relationship_limit
}
UNWIND [null] + keys(properties) AS key
WITH key, properties[key] AS value
RETURN key, count(*) AS count,
       count(DISTINCT CASE WHEN value IS :: STRING THEN left(value, 200)
                           WHEN value = toIntegerOrNull(value) THEN value END) AS distinct_count,
       count(toFloatOrNull(value)) AS numeric_count, collect(DISTINCT valueType(value)) AS types
