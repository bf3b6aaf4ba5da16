# Temporal on PostgreSQL, its UI, a Smith worker and Smith's failsafe. See docs/deploy.md.
#
#   SMITH_ROOT=/path/to/root SMITH_UID=$(id -u) SMITH_GID=$(id -g) docker compose up --build --detach
#
# Temporal has no login here, and whoever reaches it can approve a run. So every port is published on loopback only.
name: smith

# The failsafe runs the worker's restore when the worker cannot, so the two get the same programs, root and secrets.
x-smith: &smith
  build: .
  user: ${SMITH_UID:-1000}:${SMITH_GID:-1000}
  volumes:
    - ${SMITH_ROOT:-.}:/smith
    # What an inject notes for its restore must reach the failsafe, and outlive both containers.
    - smith-home:/home/node
  # SLACK_BOT_TOKEN, and each variable that the registry names.
  env_file:
    - path: smith.env
      required: false
  init: true # Collects the processes that actions leave behind.
  restart: unless-stopped
  # By default a restore may take five minutes, and confirming it five more.
  stop_grace_period: 11m

x-smith-environment: &smith-environment
  SMITH_ROOT: /smith
  HOME: /home/node
  # A run's actions stay on the host that injected. These two containers, and their successors, count as one host.
  SMITH_HOST_ID: ${SMITH_HOST_ID:-smith-compose}

services:
  worker:
    <<: *smith
    command: [worker, --metrics-port, '9464', --metrics-host, 0.0.0.0]
    environment:
      <<: *smith-environment
      TEMPORAL_ADDRESS: temporal:7233
      SMITH_UI_URL: ${SMITH_UI_URL:-http://localhost:8233}
      SMITH_FAILSAFE: service # A process detached inside this container would die with it.
    ports: ['127.0.0.1:9464:9464']
    depends_on:
      failsafe: { condition: service_started }
      namespace: { condition: service_completed_successfully }

  # It depends on nothing, because it has to work when everything else is gone.
  failsafe:
    <<: *smith
    command: [failsafe]
    environment: *smith-environment

  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: &database-password ${POSTGRES_PASSWORD:-temporal}
    volumes:
      - postgres-data:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the temporary server of the first start answers on the socket file.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 2s
      retries: 60

  schema:
    image: &admin-tools temporalio/admin-tools:1.32.0
    restart: on-failure:5
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PASSWORD: *database-password
    entrypoint: [/bin/sh, -euc]
    command:
      - |
        migrate() {
          tool="temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        migrate temporal temporal
        migrate temporal_visibility visibility

  temporal:
    image: temporalio/server:1.32.0
    restart: unless-stopped
    depends_on:
      schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: '5432'
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *database-password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: &dynamic-config /etc/temporal/dynamic-config.yaml
    configs:
      - { source: dynamic-config, target: *dynamic-config }
    ports: ['127.0.0.1:7233:7233']
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, '7233']
      interval: 2s
      retries: 60

  namespace:
    image: *admin-tools
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [/bin/sh, -uc]
    command:
      - |
        for attempt in $$(seq 30); do
          temporal operator namespace describe --namespace default && exit 0
          temporal operator namespace create --namespace default --retention 720h
          sleep 2
        done
        exit 1

  ui:
    image: temporalio/ui:2.54.1
    restart: unless-stopped
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_CSRF_COOKIE_INSECURE: 'true' # Without it, a page served over plain HTTP cannot send a signal.
    ports: ['127.0.0.1:8233:8080']

configs:
  # The server wants this file even when nothing is overridden.
  dynamic-config:
    content: '{}'

volumes:
  postgres-data:
  smith-home:
