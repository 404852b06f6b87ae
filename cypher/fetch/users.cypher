// A page of users in id order, with the internal node ids that the other fetch queries use, and
// their profiles if $hasCommunityData.
// :param {first_id: '', page_size: 1000, hasCommunityData: true}
MATCH (user:User) WHERE user.id >= $first_id
WITH user, user.id AS id ORDER BY id LIMIT $page_size
RETURN collect(id) AS ids, collect(id(user)) AS nodes,
       collect(CASE WHEN NOT $hasCommunityData THEN null
                    WHEN coalesce(user.graphrecName, user.graphrecPrivate) IS NOT NULL
                    THEN [id, user.graphrecName, user.graphrecPrivate] END) AS field_rows
