# A head and three workers on a network with no way out. See docs/cluster.md.
#
#   docker compose -f docker/compose.yaml up --detach
#   docker compose -f docker/compose.yaml exec head ksweep run ... --address head:6379
#
# Candidates run in the `native` sandbox inside each worker, which needs no privilege.

x-node: &node
  image: ${KSWEEP_NODE_IMAGE:-ksweep-node}
  init: true
  restart: unless-stopped
  shm_size: 1gb  # For Ray's object store.
  cap_drop: [NET_RAW]
  security_opt: [no-new-privileges]
  environment:
    RAY_AUTH_TOKEN_PATH: /token/auth_token  # The head makes it on its first start.
  networks: [cluster]

services:
  head:
    <<: *node
    build:  # Where there is no registry, `make cluster` builds the image instead.
      context: ..
      dockerfile: docker/node.Dockerfile
      args:
        BASE: ${KSWEEP_BASE_IMAGE:-python:3.12-slim}
    hostname: head
    command: [ksweep, node, --head, --cores, "0"]
    healthcheck:
      test: [CMD, python3, -S, -c, "import socket; socket.create_connection(('head', 6379))"]
      interval: 3s
      start_period: 2m
    working_dir: /work
    volumes:
      - token:/token
      - ${KSWEEP_WORK:-..}:/work  # Tasks, samples and run folders. Workers need none of them.

  worker:
    <<: *node
    command: [ksweep, node, --address, "head:6379"]
    depends_on:
      head:
        condition: service_healthy  # So `up --detach` returns only once a sweep can join.
    deploy:
      replicas: 3
    volumes:
      - token:/token:ro

networks:
  cluster:
    internal: true

volumes:
  token:
