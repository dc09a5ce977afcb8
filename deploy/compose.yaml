# The service, with its audit log in PostgreSQL and its metrics in Prometheus.
# Set API_KEY and POSTGRES_PASSWORD, and for the proxy UPSTREAM and UPSTREAM_API_KEY.
# WARM_OPTIONS chooses the models that are built in, as in "--language de".
name: guardrails-gt

services:
  guard:
    build:
      context: ..
      args:
        WARM_OPTIONS: ${WARM_OPTIONS:-}
    environment:
      GUARDRAILS_GT_API_KEYS: ${API_KEY:?Set API_KEY to the key that callers must send}
      GUARDRAILS_GT_AUDIT_LOG: postgresql://guardrails@postgres:5432/guardrails
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
      GUARDRAILS_GT_SERVER__UPSTREAM: ${UPSTREAM:-}
      GUARDRAILS_GT_SERVER__UPSTREAM_API_KEY: ${UPSTREAM_API_KEY:-}
    volumes:
      # A folder, because a single mounted file doesn't follow an editor that replaces it.
      - ./settings:/opt/settings:ro
    ports:
      - 127.0.0.1:8000:8000
    depends_on:
      postgres:
        condition: service_healthy
    # Long enough for the requests in flight, and then for the audit log.
    stop_grace_period: 90s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: guardrails
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username guardrails
      interval: 2s
      retries: 30
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - prometheus:/prometheus
    secrets:
      - api_key
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

secrets:
  api_key:
    environment: API_KEY

volumes:
  postgres:
  prometheus:
