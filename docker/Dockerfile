FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/oplt \
    && /opt/oplt/bin/pip install --no-cache-dir --disable-pip-version-check -c constraints.txt \
        ".[documents,embeddings,parquet,s3]" \
    && cp docker/oplt_processor.py /opt/oplt/lib/python3.11/site-packages \
    && echo "import oplt_processor" > /opt/oplt/lib/python3.11/site-packages/oplt_processor.pth

FROM python:3.11-slim
COPY --from=build /opt/oplt /opt/oplt
# Encoders are downloaded into the volume, so that replicas share them and a restart keeps them.
ENV PATH=/opt/oplt/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/oplt \
    HF_HOME=/data/encoders \
    OPLT_HOST=0.0.0.0 \
    OPLT_DATA_DIR=/data
RUN useradd --system --uid 10001 --no-create-home oplt \
    && install -d -o oplt /data /var/cache/oplt
USER oplt
# Compiled here, the kernels are ready in every replica: on x86-64, for old and for new processors.
RUN set -e; compile() { python -c "import oplt; oplt.warm_up(everything=True)"; }; \
    if [ "$(uname -m)" != x86_64 ]; then compile; exit; fi; \
    export NUMBA_CPU_FEATURES=; \
    for level in v2 v3; do export NUMBA_CPU_NAME=x86-64-$level; compile; done
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=5s --start-period=5m \
    CMD ["python", "-S", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["oplt"]
CMD ["serve"]
