# One image for every service. From the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11-slim-bookworm AS base
# numba refuses a cache that it cannot write to, so it is in /tmp, and the entry point fills it.
ENV PATH=/opt/kinestream/bin:$PATH \
    HF_HOME=/opt/kinestream/huggingface \
    NUMBA_CACHE_DIR=/tmp/kernels

FROM base AS build
WORKDIR /src
COPY LICENSE README.md constraints.txt pyproject.toml ./
COPY schemas/kinestream_schemas schemas/kinestream_schemas
COPY services/kinestream services/kinestream
RUN python3 -m venv /opt/kinestream \
 && /opt/kinestream/bin/pip install --quiet --no-cache-dir --constraint constraints.txt .
# The model and the kernels are built in, so that a replica starts quickly and needs no internet.
RUN python -c "from kinestream.stages.detector.dinov2 import published_weights; published_weights()" \
 && python -c "from kinestream.registry import SERVICES; [service.stage_type for service in SERVICES.values()]" \
 && mv "$NUMBA_CACHE_DIR" /opt/kinestream/kernels
COPY deploy/image /opt/kinestream/bin
RUN chmod -R a+rX /opt/kinestream \
 && chmod a+x /opt/kinestream/bin/entrypoint.sh

FROM base
COPY --from=build /opt/kinestream /opt/kinestream
# A new volume takes the owner of the folder that it covers.
RUN install -d -o 10001 -g 10001 /data /secrets/gateway /secrets/grafana
ENV HOME=/tmp \
    HF_HUB_OFFLINE=1 \
    KINESTREAM_DATA=/data \
    KINESTREAM_HOST=0.0.0.0 \
    KINESTREAM_PORT=8080
USER 10001:10001
WORKDIR /data
EXPOSE 8080
ENTRYPOINT ["/opt/kinestream/bin/entrypoint.sh"]
CMD ["--help"]
