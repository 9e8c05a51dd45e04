#!/bin/sh
# run.sh PYTHON SCRIPT CLASS: runs one class of a script's tests.
if [ ! -x "$1" ]; then
  echo "skipped: there is no $1, which 'tools/dev test --full' sets up"
  exit 77
fi
exec "$@"
