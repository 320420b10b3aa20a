# Build from the root of the repository: docker compose -f docker/compose.yaml build

FROM node:22-bookworm-slim AS node

FROM python:3.11-slim-bookworm AS build
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm && python -m venv /opt/coverslip
COPY . /source
RUN /opt/coverslip/bin/pip install --no-cache-dir --constraint /source/requirements.txt /source

FROM caddy:2 AS proxy
RUN chown -R 10001:10001 /data /config
COPY docker/Caddyfile /etc/caddy/Caddyfile
USER 10001:10001

FROM python:3.11-slim-bookworm AS coverslip
RUN groupadd --gid 10001 coverslip && useradd --uid 10001 --gid 10001 --create-home coverslip \
    && install -d -o coverslip -g coverslip -m 700 /data /weights /backup
COPY --from=build /opt/coverslip /opt/coverslip
ENV PATH=/opt/coverslip/bin:$PATH COVERSLIP_HOME=/data HF_HOME=/weights PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /home/coverslip
CMD ["coverslip", "--help"]
