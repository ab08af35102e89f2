# Two ways to test with ibemu in GitHub Actions. Copy one to .github/workflows/. Both take ibemu's
# source from the folder ibemu/ of your repository, such as a submodule.
name: RDMA tests
on: [push, pull_request]

jobs:
  without-docker:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: {submodules: true}
      - run: ibemu/scripts/install-packages build demo && ibemu/scripts/build
      - run: ibemu/build/bin/ibemu run --topology star:2 --check --report rdma.json -- ./run-tests

  with-docker:
    runs-on: ubuntu-24.04
    env:
      COMPOSE_FILE: ibemu/containers/compose.yaml
    steps:
      - uses: actions/checkout@v4
        with: {submodules: true}
      - run: docker build -t ibemu -f ibemu/containers/Dockerfile ibemu
      - run: docker compose up --wait
      - run: docker compose exec --detach node1 rping -s -C 100
      - run: |
          until docker compose exec fabric ibemu status --json | grep -q port_space; do sleep 1; done
          docker compose exec node2 rping -c -V -C 100 -a node1
        timeout-minutes: 2
      - if: failure()
        run: docker compose exec fabric ibemu why
