#!/usr/bin/env bash
# guard_abi_test.sh COMPILER FROZEN LIBTG: the guard names each of several breaks.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp -r "$2" "$work/frozen"
cp -r "$2/include" "$work/changed"

# A symbol that today's library lacks, though the headers declare it.
echo 'namespace tg { void gone(); }' | tee -a "$work"/{frozen/include,changed}/tg/version.hpp >/dev/null
sed -i "/<elf-function-symbols>/a <elf-symbol name='_ZN2tg4goneEv' type='func-type' \\
binding='global-binding' visibility='default-visibility' is-defined='yes'/>" "$work/frozen/libtg.abi"

cd "$work/changed/tg"
sed -i 's/std::int64_t peak_bytes = 0;/& int new_field = 0;/' runtime.hpp
sed -i 's/std::int64_t storage_offset() const;/double storage_offset() const;/' tensor.hpp
sed -i 's/virtual ~Dataset() = default;/& virtual void new_method();/' data.hpp
sed -i 's/{ None, Mean, Sum, BatchMean }/{ None, Sum, Mean, BatchMean }/' nn_ops.hpp
cd "$OLDPWD"

if python3 -B "$(dirname "$0")/guard_abi.py" --compiler "$1" --frozen "$work/frozen" \
  --headers "$work/changed" --libraries "$3" >"$work/report"; then
  echo "the guard found nothing" && exit 1
fi
for name in _ZN2tg4goneEv new_field storage_offset new_method Reduction::Mean; do
  grep -qF "$name" "$work/report" || { cat "$work/report" && echo "the guard missed $name" && exit 1; }
done
