#!/usr/bin/env bash
# Kills one rank of a training run. The job has to fail, and its last checkpoint to open.
set -euo pipefail
mpirun=$1 trainer=$2 scorer=$3
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

"$mpirun" -n 2 "$trainer" /usr/share/datasets/fashion-mnist "$folder/net.safetensors" &
job=$!
until [[ -e $folder/net.safetensors ]]; do
  kill -0 "$job"
  sleep 0.1
done
kill -KILL "$(pgrep --newest --parent "$job")"
if wait "$job"; then
  echo "the job did not fail" >&2
  exit 1
fi
"$scorer" --load "$folder/net.safetensors" --steps 0 --test-samples 8 | grep 'test accuracy'
