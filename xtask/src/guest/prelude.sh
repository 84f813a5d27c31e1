# What every case may use.

# Starts `ringscope record ARGUMENT...` in the background as $recorder, and waits until it records.
start_recorder() {
    mkfifo started stop
    ringscope record "$@" -- sh -c 'echo > started; read -r line < stop' &
    recorder=$!
    read -r line < started
}

stop_recorder() {
    echo > stop
    wait "$recorder"
    rm started stop
}

# set_online CPU 0|1
set_online() {
    echo "$2" > "/sys/devices/system/cpu/cpu$1/online"
}

# sync_on CPU COUNT: makes COUNT sync(2) calls there, which nothing else in the guest makes.
sync_on() {
    taskset -c "$1" sh -c 'for call in $(seq "$0"); do sync; done' "$2"
}


# Makes cgroup/job, in version 2, for as long as the script runs.
new_cgroup() {
    mkdir cgroup
    mount -t cgroup2 none cgroup
    trap 'rmdir cgroup/job; umount cgroup' EXIT
    echo +cpu +memory > cgroup/cgroup.subtree_control
    mkdir cgroup/job
}
