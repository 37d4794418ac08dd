#!/bin/sh
factor=10 # never negative
echo $(($1 * factor)) > out
