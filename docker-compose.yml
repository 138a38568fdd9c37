# `docker compose up --detach` is the whole deployment. The first key is in `docker compose logs web`.
# Settings (BIRDBIN_*) go in a file named .env beside this one. See docs/deployment.md.
name: birdbin

x-birdbin: &birdbin
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment:
    BIRDBIN_DATABASE_URL: postgresql://birdbin@postgres:5432/birdbin
    BIRDBIN_BROKER_URL: redis://redis:6379/0
    BIRDBIN_HEARTBEAT_FILE: /home/birdbin/heartbeat
    PGPASSFILE: /var/lib/birdbin/secrets/pgpass
  volumes:
    - data:/var/lib/birdbin/data
    - secrets:/var/lib/birdbin/secrets:ro
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  web:
    <<: *birdbin
    command: [birdbin, serve, --workers, "0"]
    ports: ["${PUBLISH:-8080}:8080"]
    networks: [default, inside]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *birdbin
    command: [birdbin, worker]
    networks: [inside]
    healthcheck:
      test: [CMD-SHELL, "find /home/birdbin/heartbeat -newermt '-30 seconds' | grep -q ."]
      interval: 10s
      start_period: 30s

  # Runs once at each start. There is no default password: the first start generates one.
  password:
    build: .
    command: [make-password, /var/lib/birdbin/secrets]
    volumes: ["secrets:/var/lib/birdbin/secrets"]
    network_mode: none

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: birdbin
      POSTGRES_PASSWORD_FILE: /var/lib/birdbin/secrets/password
    command: [postgres, -c, max_connections=300]
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/var/lib/birdbin/secrets:ro
    networks: [inside]
    depends_on:
      password: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, birdbin]
      interval: 2s
      retries: 30

  # Persistence is off: Redis holds only notifications, which workers resend if they are lost.
  redis:
    image: redis:7-alpine
    restart: unless-stopped
    command: [redis-server, --save, ""]
    networks: [inside]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

networks:
  inside:
    internal: true

volumes:
  data:
  database:
  secrets:
