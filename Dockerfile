# The Argo CD sidecar. It also serves as a plain image of the command.
FROM rust:1-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /source
COPY Cargo.toml Cargo.lock README.md ./
COPY src src
RUN cargo build --release --locked

FROM alpine:3
# For Applications whose path is an overlay.
RUN apk add --no-cache kustomize
COPY --from=build /source/target/release/rolecast /usr/local/bin/rolecast
COPY plugin.yaml /home/argocd/cmp-server/config/plugin.yaml
USER 999
ENTRYPOINT ["rolecast"]
