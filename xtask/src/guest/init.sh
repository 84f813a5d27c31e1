#!/bin/sh
# The guest's first process: runs each case, writes the results to the disk, and powers off.
export PATH=/bin HOME=/
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
# tracefs is left for ringscope to mount.
for module in /modules/*; do insmod "$module"; done

for script in /cases/*; do
    name=$(basename "$script")
    echo "case $name starts at $(cut -d ' ' -f 1 /proc/uptime) s"
    mkdir "/results/$name"
    cd "/results/$name"
    timeout -s KILL 300 sh -ex "$script" > log 2>&1
    echo $? > status
done

cd /results
dmesg > dmesg.log
tar -cf /dev/vda .
sync
poweroff -f
