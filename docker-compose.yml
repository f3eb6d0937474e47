# Runs the vCenter tests against the strict simulator:
#
#   docker compose up --exit-code-from tests
services:
  vcsim:
    image: golang:1.26
    working_dir: /src/hack/tools
    command:
      - sh
      - -c
      - go build -buildvcs=false -o /tmp/vcsim ./vcsim && exec /tmp/vcsim -l 127.0.0.1:8989 -username tester -password secret
    environment:
      CGO_ENABLED: "0"
      GOCACHE: /go/cache
    volumes:
      - .:/src:ro
      - go:/go
    healthcheck:
      test: [CMD, curl, --fail, --silent, --insecure, "https://127.0.0.1:8989/control/ready"]
      interval: 2s
      start_period: 10m # the first start compiles govmomi

  tests:
    image: python:3.11
    working_dir: /src
    command: [hack/run, pytest, -p, "no:cacheprovider", tests/vcsim]
    environment:
      VCSIM_URL: https://tester:secret@127.0.0.1:8989/sdk
      CAPV_AFFINITY_CACHE: /cache
      PYTHONDONTWRITEBYTECODE: "1"
    volumes:
      - .:/src:ro
      - python:/cache
    # The simulator listens on loopback only, and its certificate is for 127.0.0.1.
    network_mode: service:vcsim
    depends_on:
      vcsim:
        condition: service_healthy

volumes:
  go:
  python:
