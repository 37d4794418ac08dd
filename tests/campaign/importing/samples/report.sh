#!/bin/sh
# Reports all that a job was given, on standard output and in a file. An argument +PATH asks for a further copy.
PATH=/usr/bin:/bin
cd "$_CONDOR_SCRATCH_DIR" || exit 1
if [ "${1:-}" = checkpoint ]; then
    echo step >>state
    [ "$(wc -l <state)" -ge 3 ] || exit 85
fi
report=$(
    for word; do printf 'argument <%s>\n' "$word"; done
    env | grep '^T_' | sort
    find -L . -name '.?*' -prune -o -type f ! -name '_condor_*' ! -name srmflow-inputs.txt -exec cksum {} + | sort -k3
    echo "input <$(cat)>"
)
echo "$report"
echo "warning: $*" >&2
echo "$report" >"report-$(echo "$report" | cksum | tr ' ' -).txt"
for word; do
    case $word in +*) mkdir -p "$(dirname "${word#+}")" && echo "$report" >"${word#+}" ;; esac
done
