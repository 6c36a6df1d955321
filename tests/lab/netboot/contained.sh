#!/bin/sh
# Run a command with its own loopback, /run and process ids.
#
# The tier has an sshd that admits root. In here nothing else on the machine
# can connect to it, and the kernel ends every process when the command ends.
set -eu

if [ "$(id -u)" != 0 ]; then
    echo 'The netboot tier needs root.' >&2
    exit 2
fi
if ! command -v ip >/dev/null; then
    echo 'The netboot tier needs ip: apt-get install iproute2' >&2
    exit 2
fi
if ! refusal=$(unshare --net --pid --mount-proc --fork true 2>&1); then
    echo "The netboot tier cannot make namespaces here ($refusal)." >&2
    exit 2
fi

# The shell stays as process 1, to reap orphans.
export LAB_CONTAINED=1
exec unshare --net --pid --mount-proc --kill-child sh -ec '
    ip link set lo up
    mount -t tmpfs lab /run
    mkdir /run/sshd
    "$@"
    exit
' sh "$@"
