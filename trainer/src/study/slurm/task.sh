# Slurm sends USR1 ahead of the time limit. The run then saves, and its task queues again.
# On pre-emption or `scontrol requeue`, the run gets SIGTERM and saves, and Slurm requeues the task.
saved() { cksum "$run/checkpoint.safetensors" "$run"/measures/*.json 2>/dev/null; }
before=$(saved)
out_of_time=
"$@" ${SLURM_CPUS_PER_TASK:+"--threads=$SLURM_CPUS_PER_TASK"} &
task=$!
trap 'out_of_time=yes; kill -TERM "$task"' USR1
trap 'kill -TERM "$task"' TERM
# A signal ends `wait` early.
while kill -0 "$task" 2>/dev/null; do wait "$task"; done
wait "$task"
status=$?
if [[ $out_of_time && $status -ne 0 ]]; then
    if [[ $(saved) != "$before" || ${SLURM_RESTART_COUNT:-0} -lt 3 ]]; then
        scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
    else
        echo "Nothing was saved within the time limit: submit the study again with a longer --time." >&2
    fi
fi
exit "$status"
