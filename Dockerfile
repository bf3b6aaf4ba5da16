# Debian, not Alpine: Temporal's worker needs glibc.
FROM node:22-bookworm-slim AS build
WORKDIR /opt/smith
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
# Temporal's worker needs ca-certificates even without TLS. With libnss-wrapper, ssh runs under a uid that has no name.
# Add the programs that your faults and actions call to this line.
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates curl git libnss-wrapper openssh-client socat \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/smith/package.json /opt/smith/
COPY --from=build /opt/smith/node_modules /opt/smith/node_modules
COPY --from=build /opt/smith/dist /opt/smith/dist
# The pages of `smith manual`, and the templates of `smith init`.
COPY --from=build /opt/smith/docs /opt/smith/docs
COPY --from=build /opt/smith/review-resilience /opt/smith/review-resilience
RUN chmod +x /opt/smith/dist/smith.js && ln -s /opt/smith/dist/smith.js /usr/local/bin/smith
# The container may run under any uid, and each needs a home that it can write.
RUN chmod 1777 /home/node

USER node
ENV SMITH_ROOT=/smith HOME=/home/node
WORKDIR /smith
ENTRYPOINT ["smith"]
CMD ["worker"]
