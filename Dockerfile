FROM debian:12-slim AS build
WORKDIR /src
# Debian 12 has neither GCC 16 nor CMake 4.4, so they come from conda-forge.
COPY --from=mambaorg/micromamba:2.9.0 /bin/micromamba /usr/local/bin/
COPY .python-version .
COPY scripts scripts
RUN scripts/install-packages build package && scripts/install-tools gcc cmake
# `zipper` runs DuckDB's program for Parquet. Its package holds it as one self-contained file.
RUN apt-get update \
 && apt-get install -y --no-install-recommends python3-pip \
 && pip install --no-cache-dir --no-deps --target /opt/duckdb \
      "$(grep -o 'duckdb-cli==[0-9.]*' scripts/packages/tools.txt)" \
 && install /opt/duckdb/duckdb_cli/duckdb /opt/duckdb/duckdb
COPY . .
RUN scripts/package /out

FROM debian:12-slim
COPY --from=build /out/*.deb /tmp/
COPY --from=build /opt/duckdb/duckdb /usr/local/bin/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /tmp/*.deb \
 && rm -rf /tmp/*.deb /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /var/lib/zipper --shell /usr/sbin/nologin zipper \
 && install -d -o zipper -g zipper /var/lib/zipper
USER 10001:10001
WORKDIR /var/lib/zipper
# On these addresses zipperd starts only with TLS and authentication, or with --insecure.
ENV ZIPPERD_DATA_DIR=/var/lib/zipper/data \
    ZIPPERD_LISTEN=0.0.0.0:50051 \
    ZIPPERD_METRICS_LISTEN=0.0.0.0:9464
VOLUME /var/lib/zipper
EXPOSE 50051 9464
ENTRYPOINT ["zipperd"]
