#!/bin/sh
echo $(cat *.card) $2 > out
echo "{\"v\": $(($1 % 2 * 2 + 2))}" > m.json
# a remark
