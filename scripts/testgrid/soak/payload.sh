#!/bin/sh
# One execution of one event. Its outputs name the execution, and have the same size each time.
event=$1 home=$2 checkpoint=${3-}
slurm_job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}

meet_fault() {
    if [ -e "$home/faults/$event.$1" ]; then
        echo "$event $1 $PPID $$ ${_CONDOR_JOB_AD:-$slurm_job}" >"$home/requests"
        while [ -e "$home/faults/$event.$1" ]; do sleep 0.2; done
    fi
}

if [ "$checkpoint" ]; then
    if [ ! -e "$checkpoint" ]; then
        echo >>"$home/beginnings/$event"
        meet_fault 0
        echo "$event" >"$checkpoint"
        exit 85
    fi
    read -r event <"$checkpoint" # so another event's state would show in the outputs
fi

echo >>"$home/runs/$event"
run=0
while read -r _; do run=$((run + 1)); done <"$home/runs/$event"
meet_fault "$run"

printf 'event %d run %02d\n' "$event" "$run" >a.dat
printf 'event %d run %02d\n' "$event" "$run" >b.dat
if [ -e "$home/large/$event" ]; then
    head -c 250000000 /dev/urandom >>a.dat
fi
