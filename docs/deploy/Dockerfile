# From the root of the checkout: docker build -f docs/deploy/Dockerfile -t busq:local .
FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -o /busq ./cmd/busq

FROM alpine:3.22
RUN mkdir -m 700 /data && chown 7420:7420 /data
COPY --from=build /busq /usr/local/bin/busq
USER 7420:7420
ENV BUSQ_DATA=/data BUSQ_LISTEN=:7420 BUSQ_PEER_LISTEN=:7421
VOLUME /data
EXPOSE 7420 7421
HEALTHCHECK --interval=5s --timeout=3s --start-period=30s CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:7420/readyz"]
ENTRYPOINT ["busq"]
CMD ["serve"]
