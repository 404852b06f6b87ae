# Build from the project's root: docker build -f docker/Dockerfile -t graphrec .
FROM python:3.15-slim

RUN --mount=type=bind,target=/src pip install --no-cache-dir "/src[serve,plot,sql]"

RUN useradd --create-home --uid 10001 graphrec
USER graphrec
WORKDIR /home/graphrec
# One volume at GRAPHREC_HOME persists both the fitted models and the compiled kernels.
ENV GRAPHREC_HOME=/home/graphrec/state NUMBA_CACHE_DIR=/home/graphrec/state/kernels
RUN mkdir "$GRAPHREC_HOME"

EXPOSE 8000
ENTRYPOINT ["graphrec"]
# This refuses to start without GRAPHREC_TOKEN.
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
