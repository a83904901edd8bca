FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=development
RUN go build -trimpath -ldflags "-s -w -X weir/internal/cli.release=$VERSION" -o /weir ./cmd/weir

FROM debian:bookworm-slim
RUN apt-get update \
	&& apt-get install -y --no-install-recommends ca-certificates \
	&& rm -rf /var/lib/apt/lists/* \
	&& useradd --system --uid 10001 --create-home weir \
	&& install -d -o weir -g weir -m 0700 /data /project
COPY --from=build /weir /usr/local/bin/weir
USER weir
ENV WEIR_DATA_DIR=/data
WORKDIR /project
VOLUME /data
EXPOSE 8420
ENTRYPOINT ["weir"]
CMD ["serve", "--listen", "0.0.0.0:8420"]
