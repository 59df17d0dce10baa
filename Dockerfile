# Node is here for the agent CLIs, which the action installs when a pull request needs one.
ARG BASE_IMAGE=node:24-trixie-slim

FROM ${BASE_IMAGE} AS system
# The second line is for attempts: small tools that many skills call.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git python3 python3-venv ripgrep \
        curl jq python-is-python3 python3-pip unzip zip \
    && rm -rf /var/lib/apt/lists/*

# A stage of its own, so that the next is cached on what these two files say: not on the rest of
# pyproject.toml, nor on how a client packs the build context.
FROM system AS requirements
COPY constraints.txt pyproject.toml /src/
RUN python3 -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
    < /src/pyproject.toml > /src/requirements.txt

# The last stage that needs the network. Its tools stay out of the final image.
FROM system AS dependencies
ENV PIP_CONSTRAINT=/src/constraints.txt PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1
WORKDIR /src
COPY --from=requirements /src/constraints.txt /src/requirements.txt ./
RUN python3 -m venv /opt/build \
    && /opt/build/bin/pip install hatchling uv \
    && python3 -m venv --without-pip /opt/caliper-ci \
    && /opt/build/bin/pip --python /opt/caliper-ci/bin/python install --only-binary :all: -r requirements.txt

FROM dependencies AS package
COPY LICENSE README.md pyproject.toml ./
COPY caliper_ci caliper_ci
# The action runs inside the pull request's checkout, with the job's environment: -I keeps both that
# folder and PYTHONPATH off the import path. -u keeps the log live.
RUN /opt/build/bin/pip wheel --no-build-isolation --no-deps --wheel-dir dist . \
    && /opt/build/bin/pip --python /opt/caliper-ci/bin/python install --no-deps --ignore-installed --root /package dist/*.whl \
    && sed -i '1s/$/ -Iu/' /package/opt/caliper-ci/bin/caliper-ci

FROM system
COPY --from=dependencies /opt/build/bin/uv /opt/build/bin/uvx /usr/local/bin/
COPY --from=dependencies /opt/caliper-ci /opt/caliper-ci
COPY --from=package /package/opt/caliper-ci /opt/caliper-ci
ENV CALIPER_CI_AGENTS=/opt/agents CALIPER_CI_SOCKETS=/run/caliper-ci LANG=C.UTF-8
# All that the action's container shares with those of its attempts.
VOLUME ["/opt/agents", "/run/caliper-ci"]
# No shell in between: sh would drop inputs such as INPUT_GITHUB-TOKEN, and swallow signals.
ENTRYPOINT ["/opt/caliper-ci/bin/caliper-ci"]
CMD ["action"]
