#!/bin/sh
# Runs a command as if on a machine of its own, with private network, mounts, processes and cgroups.
# A kubelet and containerd then leave the host alone, and nothing that they start outlives the command.
set -eu

hierarchies() { awk '$3 ~ /^cgroup2?$/ && $2 ~ "^/sys/fs/cgroup" { print $2, $3, $4 }' /proc/self/mounts; }

# own_cgroups prints this process's folder in each hierarchy, so that containers stay within its limits.
# Version 2 gives no controllers to the children of a group with processes, so there it prints the root.
own_cgroups() {
  hierarchies | while read -r mount type options; do
    path=
    if [ "$type" = cgroup ]; then
      path=$(awk -F: -v options=",$options," '$2 != "" && index(options, "," $2 ",") { print $3 }' /proc/self/cgroup)
    fi
    echo "$mount${path%/}"
  done
}

outside() {
  groups=$(own_cgroups | sed "s|\$|/towline-$$|")
  trap 'find $groups -depth -type d -exec rmdir {} +' EXIT
  trap 'exit 130' INT TERM
  for group in $groups; do
    mkdir "$group"
    for inherited in cpuset.cpus cpuset.mems; do
      if [ -e "$group/../$inherited" ]; then cat "$group/../$inherited" >"$group/$inherited"; fi
    done
  done
  CGROUPS=$groups sh "$0" --enter "$@"
}

enter() {
  for group in $CGROUPS; do echo $$ >"$group/cgroup.procs"; done
  exec unshare --net --mount --pid --ipc --uts --cgroup --fork --mount-proc --kill-child sh "$0" --inside "$@"
}

inside() {
  mounted=$(hierarchies)
  echo "$mounted" | while read -r mount type options; do
    umount -n "$mount"
    mount -n -t "$type" -o "$options" "$type" "$mount"
  done
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    mkdir /sys/fs/cgroup/init
    for pid in $(cat "/sys/fs/cgroup/cgroup.procs"); do echo "$pid" >/sys/fs/cgroup/init/cgroup.procs || true; done
  fi
  for folder in /run /var/lib /var/log; do mount -n -t tmpfs -o mode=755 tmpfs "$folder"; done
  mkdir -m 1777 /run/tmp

  # A kubelet sets these for the whole kernel, unless it finds them so already.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    copy=$(mktemp -p /run)
    echo "${setting#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/${setting%=*}"
  done
  mount --make-rshared /

  ip link set lo up
  ip address add "$MACHINE_IP/32" dev lo
  TMPDIR=/run/tmp "$@"
  exit # this shell stays, as the first process, to reap orphans
}

case $1 in
--enter) shift && enter "$@" ;;
--inside) shift && inside "$@" ;;
*) outside "$@" ;;
esac
