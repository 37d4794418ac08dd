#!/bin/sh
echo "$1 $2 $TUNE $(cat card)" >raw
mkdir -p logs/empty
echo "seed $1" >logs/log
echo '{"events": 10}' >metrics.json
