ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS build
WORKDIR /src
# The lock is checked by its hashes here. The install below takes from these wheels only what the product needs.
COPY requirements.lock ./
RUN pip wheel --no-deps --require-hashes --requirement requirements.lock --wheel-dir /wheels
COPY pyproject.toml README.md LICENSE ./
COPY capv_affinity capv_affinity
RUN python -m venv --without-pip /opt/capv-affinity \
    && pip --python /opt/capv-affinity/bin/python install --no-index --find-links /wheels .

FROM ${PYTHON_IMAGE}
LABEL org.opencontainers.image.title="capv-affinity" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/capv-affinity /opt/capv-affinity
ENV PATH=/opt/capv-affinity/bin:$PATH PYTHONUNBUFFERED=1
# A number, so that the kubelet can tell that it is not root.
USER 65532:65532
EXPOSE 8080 9440 9443
ENTRYPOINT ["capv-affinity"]
CMD ["run"]
