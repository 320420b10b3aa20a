# docs/deployment.md says how to use this. The settings come from docker/.env, which has no defaults for secrets.
# For mail, add COVERSLIP_MAIL_HOST and the other COVERSLIP_MAIL_* settings there. Web and workers all read that file.

x-confined: &confined
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    options: { max-size: 50m, max-file: "10" }

x-coverslip: &coverslip
  <<: *confined
  build: { context: .., dockerfile: docker/Dockerfile, target: coverslip }
  user: "10001:10001"
  env_file: [.env]
  environment:
    COVERSLIP_URL: https://${COVERSLIP_HOST:?Set the name that people will type}
    COVERSLIP_LOG_LEVEL: ${COVERSLIP_LOG_LEVEL:-info}
    DATABASE_URL: postgres://coverslip:${POSTGRES_PASSWORD:?Set a long random password}@postgres:5432/coverslip
    BROKER_URL: redis://:${REDIS_PASSWORD:?Set a long random password}@redis:6379/0
  volumes: ["home:/data", "weights:/weights"]
  networks: [front, back]
  stop_grace_period: 30s
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-patience: &patience
  interval: 30s
  timeout: 20s
  start_period: 2m

services:
  web:
    <<: *coverslip
    command: [coverslip, serve, --host, 0.0.0.0, --port, "8000", --no-workers]
    healthcheck:
      <<: *patience
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *coverslip
    command: [coverslip, worker]
    healthcheck:
      <<: *patience
      test: [CMD, coverslip, worker, --check]

  gpu-worker:
    <<: *coverslip
    profiles: [gpu]
    command: [coverslip, worker, --queues, "train,predict", --gpu]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
    healthcheck:
      <<: *patience
      test: [CMD, coverslip, worker, --queues, "train,predict", --check]

  postgres:
    <<: *confined
    image: postgres:15-bookworm
    user: postgres
    # The last two keep the values of a failed statement, which may name a patient, out of the log.
    command:
      [postgres, --port=5432, --max_connections=200, --shared_buffers=512MB, --jit=off,
       --log_min_error_statement=panic, --log_error_verbosity=terse]
    environment:
      POSTGRES_USER: coverslip
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set a long random password}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [back]
    shm_size: 1gb
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=coverslip]
      interval: 5s
      start_period: 1m

  redis:
    <<: *confined
    image: redis:7-bookworm
    user: redis
    # It stores nothing: a message only wakes a worker.
    command: [sh, -c, 'exec redis-server --bind 0.0.0.0 --port 6379 --save "" --requirepass "$$REDISCLI_AUTH"']
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set a long random password}
    networks: [back]
    healthcheck:
      test: [CMD-SHELL, redis-cli -p 6379 ping | grep -q PONG]
      interval: 5s

  proxy:
    <<: *confined
    build: { context: .., dockerfile: docker/Dockerfile, target: proxy }
    user: "10001:10001"
    cap_add: [NET_BIND_SERVICE] # the image's program is marked with it, and does not start without
    command: [caddy, run, --config, /etc/caddy/Caddyfile, --adapter, caddyfile]
    environment:
      COVERSLIP_HOST: ${COVERSLIP_HOST:?Set the name that people will type}
      COVERSLIP_TLS: ${COVERSLIP_TLS:-internal}
    ports: ["80:8080", "443:8443"]
    volumes: ["proxy:/data", "./certificates:/certificates:ro"]
    networks: [front]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8081/"]

networks:
  front:
  back: { internal: true }

volumes:
  home:
  weights:
  database:
  proxy:
