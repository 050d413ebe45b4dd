# From the repository's root: docker build --file deploy/Dockerfile --tag postern:0.1.0 .

FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package postern-gateway \
    && install --strip target/release/postern /postern

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /postern /usr/local/bin/postern
COPY LICENSE /usr/share/doc/postern/LICENSE
USER 65532:65532
EXPOSE 9324
ENTRYPOINT ["postern"]
CMD ["serve"]
