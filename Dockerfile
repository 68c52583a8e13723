# The Argo CD sidecar. It also serves as a plain image of the command.
FROM rust:1-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /source
COPY Cargo.toml Cargo.lock README.md ./
COPY src src
RUN cargo build --release --locked

# The sidecar runs Argo CD's own argocd-cmp-server, which OpenShift GitOps links against glibc.
FROM redhat/ubi9-minimal
# For Applications whose path is an overlay.
COPY --from=registry.k8s.io/kustomize/kustomize:v5.8.1 /app/kustomize /usr/local/bin/kustomize
COPY --from=build /source/target/release/rolecast /usr/local/bin/rolecast
COPY plugin.yaml /home/argocd/cmp-server/config/plugin.yaml
USER 999
ENTRYPOINT ["rolecast"]
