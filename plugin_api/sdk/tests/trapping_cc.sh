#!/bin/sh
# A C compiler whose code stops at undefined behaviour.
exec cc "$@" -O0 -pedantic-errors -fsanitize=undefined,float-cast-overflow \
  -fsanitize-undefined-trap-on-error
