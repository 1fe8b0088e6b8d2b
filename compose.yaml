# Lorebook over PostgreSQL, behind Caddy for TLS. docs/reference/server.md has the steps.
services:
  proxy:
    image: caddy:2
    command: caddy reverse-proxy --from ${LOREBOOK_HOST:?the name by which clients know the server} --to lorebook:8737
    ports: ["80:80", "443:443"]
    volumes: [certificates:/data]
    restart: unless-stopped

  lorebook:
    build: .
    environment:
      LOREBOOK_PUBLIC_URL: https://${LOREBOOK_HOST}
      LOREBOOK_DATABASE: postgresql://lorebook@database/lorebook
      PGPASSWORD: ${POSTGRES_PASSWORD:?a password for the database}
      # No port is published, so only the proxy can say who a caller is.
      FORWARDED_ALLOW_IPS: "*"
    depends_on:
      database: {condition: service_healthy}
    restart: unless-stopped

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: lorebook
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U lorebook
      interval: 2s
      retries: 30
    volumes: [database:/var/lib/postgresql/data]
    restart: unless-stopped

volumes:
  certificates:
  database:
