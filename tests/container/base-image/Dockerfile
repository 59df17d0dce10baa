# A stand-in for the product's base image, so that the tests need no image registry: minimal Debian and
# Node, and none of the packages that the product's Dockerfile installs. scripts/setup-containers builds it.
FROM scratch
ADD debian.tar /
COPY node /opt/node
COPY ca-bundle.crt /etc/host-ca-bundle.crt
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    NODE_EXTRA_CA_CERTS=/etc/host-ca-bundle.crt \
    PIP_CERT=/etc/host-ca-bundle.crt \
    npm_config_cache=/var/cache/npm
RUN ln -s /opt/node/bin/node /opt/node/bin/npm /opt/node/bin/npx /usr/local/bin/

# Newer than the real image's, so that the tests meet its rule against install scripts.
RUN npm install --global --no-audit npm@12

# Only npm's cache is kept, so that the action's own `npm install` runs, with no network.
ARG AGENT_PACKAGES
RUN npm install --ignore-scripts --no-audit --prefix /tmp/agents $AGENT_PACKAGES && rm -rf /tmp/agents
ENV npm_config_offline=true
