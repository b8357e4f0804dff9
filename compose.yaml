# echo "RINGD_TOKEN=$(openssl rand -hex 32)" >.env
# docker compose up                  on the node's GPUs
# docker compose --profile cpu up    without one

x-variables: &variables
  RINGD_TOKEN: ${RINGD_TOKEN:?set it to what `openssl rand -hex 32` prints}
  RINGD_PORT: ${RINGD_PORT:-8470}

x-daemon: &daemon
  env_file: # every variable in it reaches the daemon
    - {path: .env, required: false}
  init: true
  restart: unless-stopped
  stop_grace_period: 15s # the daemon checkpoints and exits within 10
  ports:
    - ${RINGD_PUBLISH:-127.0.0.1:8470}:${RINGD_PORT:-8470}
  shm_size: 8gb # for shared buffers; only what they use is taken
  read_only: true
  tmpfs:
    - /tmp
  cap_drop:
    - ALL
  security_opt:
    - no-new-privileges:true
  logging:
    driver: local # which rotates

services:
  ringd:
    <<: *daemon
    profiles: ["", gpu] # so that it runs by default, but not beside the CPU's
    image: ringd:cuda
    pull_policy: build
    build:
      context: .
      dockerfile: docker/Dockerfile
      args:
        EXTRA: ${RINGD_EXTRA:-cuda13}
    environment:
      <<: *variables
      RINGD_BACKEND: ${RINGD_BACKEND:-cuda}
    volumes:
      - data:/var/lib/ringd
      - cache:/var/cache/ringd
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

  ringd-cpu:
    <<: *daemon
    profiles: [cpu]
    image: ringd:cpu
    pull_policy: build
    build:
      context: .
      dockerfile: docker/Dockerfile
      args:
        EXTRA: ""
    environment:
      <<: *variables
      RINGD_BACKEND: ${RINGD_BACKEND:-cpu}
    volumes:
      - cpu-data:/var/lib/ringd
      - cache:/var/cache/ringd

volumes:
  data:
  cpu-data:
  cache:
