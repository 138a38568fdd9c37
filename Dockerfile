FROM python:3.15-slim-bookworm

# `birdbin setup-stan` gets CmdStan, and the compiler that it needs, from conda-forge with this.
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/micromamba

ENV VIRTUAL_ENV=/opt/birdbin/venv \
    PATH=/opt/birdbin/venv/bin:$PATH \
    NUMBA_CACHE_DIR=/opt/birdbin/kernels \
    BIRDBIN_STAN_DIR=/opt/birdbin/stan \
    BIRDBIN_DATA_DIR=/var/lib/birdbin/data \
    BIRDBIN_HOST=0.0.0.0 \
    PYTHONUNBUFFERED=1

# A new volume takes its owner from the directory that it is mounted on.
RUN groupadd --gid 10001 birdbin \
    && useradd --create-home --uid 10001 --gid 10001 birdbin \
    && install -d -o birdbin -g birdbin -m 755 /opt/birdbin \
    && install -d -o birdbin -g birdbin -m 700 /var/lib/birdbin/data /var/lib/birdbin/secrets
USER 10001:10001

COPY --chown=10001:10001 . /home/birdbin/source
RUN cd /home/birdbin/source \
    && MAMBA_ROOT_PREFIX=/home/birdbin/mamba docker/install \
    && rm -rf /home/birdbin/mamba /home/birdbin/source/build

WORKDIR /home/birdbin
VOLUME /var/lib/birdbin/data
EXPOSE 8080
CMD ["birdbin", "serve"]
