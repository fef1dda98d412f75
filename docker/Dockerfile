FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/oplt \
    && /opt/oplt/bin/pip install --no-cache-dir --disable-pip-version-check -c constraints.txt \
        ".[documents,embeddings,parquet,s3]"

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
# Compiled here, the kernels are ready in every replica. On another kind of CPU they compile again.
RUN python -c "import oplt; oplt.warm_up(everything=True)"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=5s --start-period=5m \
    CMD ["python", "-S", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["oplt"]
CMD ["serve"]
