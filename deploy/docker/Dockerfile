# From the repository's root: docker build -f deploy/docker/Dockerfile -t botbudget .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /botbudget ./cmd/botbudget && mkdir /state
RUN .ci/licenses "linux/$TARGETARCH" >/LICENSE

FROM scratch
# Key directories and crawlers' ranges are fetched over HTTPS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /botbudget /LICENSE /
# Quotas and blocks are kept here, unless there is a Redis. Mount a named volume.
COPY --from=build --chown=65532:65532 /state /var/lib/botbudget
ENV STATE_DIRECTORY=/var/lib/botbudget
VOLUME /var/lib/botbudget
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/botbudget"]
CMD ["--help"]
