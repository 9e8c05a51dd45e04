#!/usr/bin/env bash
# freeze.sh RELEASE: keeps today's headers, symbols and stored files, from a build with tests in build/.
set -euo pipefail

[[ $# == 1 && $1 =~ ^[0-9]+\.[0-9]+$ ]] || { echo "usage: freeze.sh MAJOR.MINOR" >&2 && exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
frozen=$here/$1
cd "$here/../../.."
[[ ! -e $frozen/include ]] || { echo "$1 is frozen already" >&2 && exit 1; }

mkdir -p "$frozen/files"
for folder in core core/onnx core/models core/mpi plugin_api; do cp -r "$folder/include" "$frozen"; done
cp plugin_api/examples/plain_c.c "$frozen/plugin.c"
cp plugin_api/template/plugin.cpp "$frozen/sdk_plugin.cpp"
for name in libtg libtg_onnx libtg_models libtg_mpi; do
  abidw --no-corpus-path --no-elf-needed "build/lib/$name.so" >"$frozen/$name.abi"
done
# The other libraries only hold copies of tables, which a program makes for itself.
sed -i '/<elf-variable-symbols>/,/<\/elf-variable-symbols>/d' "$frozen"/libtg_*.abi
cd "$frozen/files"
DEV=CPU "$OLDPWD/build/lib/test_stored_files" '[write]'
