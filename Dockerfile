FROM node:22-trixie-slim AS node

FROM python:3.11-slim-trixie AS build
COPY --from=node /usr/local/bin/node /opt/node/bin/node
COPY --from=node /usr/local/lib/node_modules /opt/node/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /opt/node/bin/npm && python -m venv /opt/allotment
COPY . /source
RUN PATH=/opt/node/bin:$PATH /opt/allotment/bin/pip install --no-cache-dir \
      --constraint /source/constraints.txt '/source[ray,kuberay]'

FROM python:3.11-slim-trixie
# PostgreSQL is for `allot backup`, and for the private database of a server that is given no other.
# 1000 is also the user of Ray's own images, so that the server can measure and clean what their jobs write.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends postgresql tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 1000 --create-home allot \
 && install --directory --owner allot --group allot --mode 0711 /data /runs
COPY --from=build /opt/allotment /opt/allotment
ENV PATH=/opt/allotment/bin:$PATH ALLOT_DATA_DIR=/data ALLOT_RUN_ROOT=/runs ALLOT_LOG_FORMAT=json
USER 1000
WORKDIR /home/allot
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
  CMD ["python", "-c", "import urllib.request as http; http.urlopen('http://127.0.0.1:8080/readyz')"]
ENTRYPOINT ["tini", "--"]
CMD ["allot", "serve", "--host", "0.0.0.0"]
