# From the repository's root:  docker build -f docker/Dockerfile -t ringd .
# EXTRA=cuda12 suits a driver before 580, and an empty EXTRA leaves CUDA out.

FROM python:3.12-slim-bookworm AS build
ARG EXTRA=cuda13
WORKDIR /src
COPY pyproject.toml README.md ./
COPY clients clients
COPY kernels kernels
COPY service service
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv --without-pip /opt/ringd \
    && python -m pip --python /opt/ringd/bin/python install ".${EXTRA:+[$EXTRA]}"

FROM python:3.12-slim-bookworm
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/cache/ringd --shell /usr/sbin/nologin ringd \
    && install --directory --owner ringd --group ringd /var/lib/ringd /var/cache/ringd
COPY --from=build /opt/ringd /opt/ringd
COPY docker/healthcheck.py /opt/ringd/
# GKE mounts the driver at /usr/local/nvidia, and leaves it to the image to look there.
ENV PATH=/opt/ringd/bin:$PATH:/usr/local/nvidia/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    RINGD_HOST=0.0.0.0 \
    RINGD_DATA_DIR=/var/lib/ringd \
    RINGD_CACHE_DIR=/var/cache/ringd \
    RINGD_LOG_FORMAT=json \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
VOLUME ["/var/lib/ringd", "/var/cache/ringd"]
EXPOSE 8470
HEALTHCHECK --interval=15s --timeout=10s --start-period=5m CMD ["python", "/opt/ringd/healthcheck.py"]
ENTRYPOINT ["ringd"]
CMD ["serve"]
