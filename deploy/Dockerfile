# From the repository's root: docker build -f deploy/Dockerfile -t fedhub:0.1.0 .
# This file is untested. .ci/package runs its cargo command, on the files that .dockerignore admits.

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# Without the default features there is no sandbox, and so no `fedhub demo`.
RUN cargo install --locked --no-default-features --path crates/cli --root /out

FROM debian:bookworm-slim
# For members whose certificates a public authority has signed.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /usr/share/doc/fedhub/
COPY --from=build /out/bin/fedhub /usr/local/bin/
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/fedhub"]
CMD ["run", "--listen=0.0.0.0:8080"]
