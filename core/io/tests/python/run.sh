#!/bin/sh
# run.sh PYTHON CLASS: runs one class of exchange.py.
if [ ! -x "$1" ]; then
  echo "skipped: there is no $1, which 'tools/dev test --full' sets up"
  exit 77
fi
exec "$1" "$(dirname "$0")/exchange.py" "$2"
