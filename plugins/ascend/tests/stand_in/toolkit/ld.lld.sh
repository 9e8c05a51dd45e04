#!/bin/sh
# Stands in for the toolkit's linker. It drops the line with which ccec marks an object.
[ "$1 $2 $3 $5 $6" = "-m aicorelinux -Ttext=0 -static -o" ] && exec tail -n +2 "$4" >"$7"
