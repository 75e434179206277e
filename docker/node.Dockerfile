# A cluster's node: ksweep with Ray. Build it from the checkout's root, or let compose.yaml do so.
ARG BASE=python:3.12-slim
FROM ${BASE}

COPY pyproject.toml README.md LICENSE /source/
COPY ksweep /source/ksweep
# Candidates cannot write bytecode, so without this each of their imports would compile.
RUN python3 -m pip install --no-cache-dir /source \
    && python3 -m compileall -q -x '/(test|lib2to3|site-packages)/' \
       "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && rm -r /source

CMD ["ksweep", "node", "--head"]
