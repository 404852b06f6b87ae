# Neo4j with Browser, and graphrec's service, on loopback only. See docs/neo4j.md.
name: graphrec

services:
  neo4j:
    image: neo4j:2026.10.2-community
    restart: unless-stopped
    # An upgrade needs a clean shutdown, and the default timeout is 10 s.
    stop_grace_period: 2m
    ports:
      - 127.0.0.1:7474:7474
      - 127.0.0.1:7687:7687
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?choose a password of 8 or more characters, with no slash}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_dbms_fleet__manager_enabled: "false"
      NEO4J_server_fleet__discovery_enabled: "false"
      NEO4J_server_http_x__forward_enabled: "false"
      NEO4J_db_query_default__language: CYPHER_5
      # Browser's page contacts external hosts even with telemetry disabled.
      NEO4J_dbms_security_http__static__content__security__policy__header: >-
        default-src 'self' data: blob:; style-src 'self' 'unsafe-inline';
        connect-src 'self' ws://127.0.0.1:7687 ws://localhost:7687; frame-ancestors 'none'
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      # The transaction log contains deleted data, so retain only what recovery needs.
      NEO4J_db_tx__log_rotation_retention__policy: keep_none
      NEO4J_db_tx__log_rotation_size: 32m
    volumes:
      - neo4j-data:/data
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=/dev/null, "http://localhost:7474"]
      interval: 3s
      start_period: 2m

  graphrec:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    restart: unless-stopped
    depends_on:
      neo4j:
        condition: service_healthy
    ports:
      - 127.0.0.1:8000:8000
    environment:
      NEO4J_URI: bolt://neo4j:7687
      NEO4J_PASSWORD: ${NEO4J_PASSWORD:?choose a password of 8 or more characters, with no slash}
      GRAPHREC_TOKEN: ${GRAPHREC_TOKEN:?choose the token that clients of the service must send}
    volumes:
      - graphrec-state:/home/graphrec/state

volumes:
  neo4j-data:
  graphrec-state:
