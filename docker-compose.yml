# Redis holds the log, replicas learn from it and share a volume, and nginx spreads the models.
name: oplt

services:
  redis:
    image: redis:7
    command: ["redis-server", "/etc/oplt/redis.conf"]
    volumes:
      - ./docker/redis.conf:/etc/oplt/redis.conf:ro
      - log:/data
    networks: [log]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 1m
    restart: unless-stopped

  oplt:
    build:
      context: .
      dockerfile: docker/Dockerfile
    # The port is published on loopback only. Keys are enforced as soon as any are set.
    command: ["serve", "--no-auth"]
    environment:
      OPLT_REDIS_URL: redis://redis:6379
      OPLT_WORKERS: ${OPLT_WORKERS:-}
      OPLT_MEMORY: ${OPLT_MEMORY:-2GB}
      OPLT_MAX_MODELS: ${OPLT_MAX_MODELS:-10000}
      OPLT_API_KEYS: ${OPLT_API_KEYS:-}
      OPLT_MAX_MODEL_MEMORY: ${OPLT_MAX_MODEL_MEMORY:-}
      OPLT_ALLOWED_ENCODERS: ${OPLT_ALLOWED_ENCODERS:-}
      OPLT_ANONYMOUS_SCOPE: ${OPLT_ANONYMOUS_SCOPE:-}
      OPLT_ALLOWED_HOSTS: ${OPLT_ALLOWED_HOSTS:-}
      OPLT_ALLOWED_ORIGINS: ${OPLT_ALLOWED_ORIGINS:-}
    volumes:
      - store:/data
    networks: [default, log]
    depends_on:
      redis:
        condition: service_healthy
    deploy:
      replicas: 2
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 1m
    restart: unless-stopped

  proxy:
    image: nginx:stable
    command: ["sh", "/etc/oplt/proxy.sh", "oplt"]
    ports:
      - 127.0.0.1:${OPLT_PORT:-8000}:8000
    volumes:
      - ./docker/nginx.conf:/etc/oplt/nginx.conf:ro
      - ./docker/proxy.sh:/etc/oplt/proxy.sh:ro
    depends_on:
      oplt:
        condition: service_healthy
    healthcheck:
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/8000 && printf 'GET /readyz HTTP/1.0\r\nHost:localhost\r\n\r\n' >&3 && head -1 <&3 | grep -q 200
      interval: 5s
    restart: unless-stopped

networks:
  log:
    internal: true

volumes:
  log:
  store:
