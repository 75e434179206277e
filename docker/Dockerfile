# A sandbox image with packages of your choice. ksweep adds its runner by itself.
#
#   docker build --tag my-sandbox --build-arg PACKAGES="numpy pandas" docker
#   ksweep run ... --image my-sandbox --preload numpy
ARG BASE=python:3.12-slim
FROM ${BASE}

ARG PACKAGES=numpy
# The root is read-only when candidates run, so without bytecode every import would compile.
RUN python3 -m pip install --no-cache-dir ${PACKAGES} \
    && python3 -m compileall -q -x '/(test|lib2to3|site-packages)/' \
       "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
