#!/bin/busybox sh
# The guest's first process: mounts the host's files, makes vcan0, runs /job and powers off.
set -e # if init exits, the kernel panics and QEMU ends
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t sysfs sys /sys
for module in $(cat /modules); do insmod "/$module.ko"; done

share() { mkdir -p "$2"; mount -t 9p -o "trans=virtio,version=9p2000.L,cache=loose,msize=512000,$3" "$1" "$2"; }
share root /host ro
mount -t tmpfs scratch /scratch
for dir in /tmp /var/tmp /run; do # the host's files show through; writes stay in memory
    [ -d "/host$dir" ] || continue
    mkdir -p "/scratch/up$dir" "/scratch/aux$dir"
    chmod 1777 "/scratch/up$dir"
    mount -t overlay -o "lowerdir=/host$dir,upperdir=/scratch/up$dir,workdir=/scratch/aux$dir" overlay "/host$dir"
done
mount -t sysfs sys /host/sys
mount -t devtmpfs dev /host/dev
mkdir /dev/pts /dev/shm
mount -t devpts -o ptmxmode=666 devpts /host/dev/pts
mount -t tmpfs shm /host/dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
share cache "/host$(cat /cache.path)" rw
share work "/host$(cat /cwd.path)" rw

hostname localhost
ip link set lo up
ip link add vcan0 type vcan
ip link set vcan0 mtu 72 up

port() {
    until name=$(grep -lx "$1" /sys/class/virtio-ports/*/name); do sleep 0.1; done
    echo "/dev/$(basename "${name%/name}")"
}
mkfifo /out /err # a port opens only once, so /dev/stdout has to be a pipe
cat /out >"$(port out)" &
cat /err >"$(port err)" &
cp /job /dev/.job
status=0
# A real root, since user namespaces are refused inside a chroot; and a PID
# namespace, so that whatever the command leaves running ends with it.
unshare -mpf sh -c 'cd /host && mount --move . / && exec chroot . /bin/sh /dev/.job' \
    </dev/null >/out 2>/err || status=$?
wait
sync
echo "$status" >"$(port status)"
poweroff -f
