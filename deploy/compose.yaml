# The daemon, Prometheus and Grafana. docs/operating.md gives the three commands that start them.
name: rigstate

services:
  rigstate:
    image: rigstate
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    stop_grace_period: 60s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports: ["5755:5755", "5756:5756"]
    volumes:
      - ./rigstate.toml:/etc/rigstate/rigstate.toml:ro
      - ./keys:/etc/rigstate/keys:ro
      - data:/var/lib/rigstate
      - kernels:/var/cache/rigstate

  prometheus:
    image: prom/prometheus:v3.17.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:13.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD for Grafana's admin}
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  data:
  kernels:
  prometheus:
  grafana:
