#!/bin/sh
# Installs a wheel, and the committed checkout through git, and uses each from another folder.
set -eu
checkout=$(pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$checkout"/examples/*.jsonl .
"${PYTHON:-python3}" -m pip wheel --quiet --no-deps "$checkout"

for source in ksweep-*.whl "git+file://$checkout"; do
    echo "== $source"
    rm -rf env run
    "${PYTHON:-python3}" -m venv env
    env/bin/pip install --quiet "$source"
    env/bin/ksweep demo >demo.txt
    grep '^oracle' demo.txt
    env/bin/ksweep run --tasks tasks.jsonl --samples samples.jsonl --out run --sandbox docker >run.txt
    grep '^16 attempts: 6 pass' run.txt
done
echo "Both installations work."
