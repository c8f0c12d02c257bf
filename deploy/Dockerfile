# From the repository's root: docker build -f deploy/Dockerfile -t fedhub:0.1.0 .
# It has the contents and settings of the image from build-image. No container engine has built it.

FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends jq
WORKDIR /src
COPY . .
RUN deploy/image-root /out

FROM scratch
COPY --from=build /out/ /
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080/tcp
ENTRYPOINT ["/usr/local/bin/fedhub"]
CMD ["run", "--listen=0.0.0.0:8080"]
