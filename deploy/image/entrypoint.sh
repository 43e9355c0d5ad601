#!/bin/sh
set -eu
echo $$ >/tmp/service.pid # for health.py
rm -f /tmp/service.well   # a restarted container may still have the last process's
mkdir -p "$NUMBA_CACHE_DIR"
cp -R /opt/kinestream/kernels/. "$NUMBA_CACHE_DIR"
exec kinestream "$@"
