# From the top of the repository: docker build -f deploy/Dockerfile -t rigstate .
FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/rigstate && /opt/rigstate/bin/pip install --no-cache-dir .

FROM python:3.15-slim
RUN useradd --uid 10001 --no-create-home rigstate && install -d -o rigstate /var/lib/rigstate /var/cache/rigstate
COPY --from=build /opt/rigstate /opt/rigstate
COPY deploy/rigstate.toml /etc/rigstate/rigstate.toml
ENV PATH=/opt/rigstate/bin:$PATH RIGSTATE_CACHE_DIR=/var/cache/rigstate
USER 10001
VOLUME ["/var/lib/rigstate", "/var/cache/rigstate"]
EXPOSE 5755 5756 9755
HEALTHCHECK --start-period=3m \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9755/readyz', timeout=5)"]
ENTRYPOINT ["rigstate"]
CMD ["serve", "--config", "/etc/rigstate/rigstate.toml", "--metrics", "0.0.0.0:9755"]
