# From the repository's root:
#   docker build -f deployments/Dockerfile -t sluice .
#   docker build -f deployments/Dockerfile --target agent -t sluice-agent .
FROM --platform=$BUILDPLATFORM golang:1.26.8 AS source
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .

FROM source AS build-agent
ARG TARGETARCH
ARG VERSION
RUN make -f deployments/dist.mk image-root COMMANDS=sluice-agent ARCH=$TARGETARCH DIST=/out

FROM source AS build
ARG TARGETARCH
ARG VERSION
RUN make -f deployments/dist.mk image-root COMMANDS=sluice ARCH=$TARGETARCH DIST=/out

FROM scratch AS base
COPY --from=source /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
USER 65532:65532
ENV SLUICE_ADMIN_ADDR=:9480
EXPOSE 9480

FROM base AS agent
LABEL org.opencontainers.image.title="sluice-agent" \
      org.opencontainers.image.description="Sends logs and events to Kafka"
COPY --from=build-agent /out/image/ /
HEALTHCHECK --interval=10s --timeout=6s --start-period=10s CMD ["/usr/bin/sluice-agent", "health"]
ENTRYPOINT ["/usr/bin/sluice-agent"]
CMD ["run"]

# The last stage is what a build without --target makes.
FROM base AS sluice
LABEL org.opencontainers.image.title="sluice" \
      org.opencontainers.image.description="Moves logs and events through Kafka into HDFS"
COPY --from=build /out/image/ /
# A volume that is mounted here takes over this owner.
COPY --from=build --chown=65532:65532 /out/empty /tmp
HEALTHCHECK --interval=10s --timeout=6s --start-period=10s CMD ["/usr/bin/sluice", "health"]
ENTRYPOINT ["/usr/bin/sluice"]
CMD ["run"]
