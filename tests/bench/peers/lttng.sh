#!/bin/sh
# Usage: lttng.sh DIRECTORY COMMAND...
# Runs a command in an LTTng session. Only for namespaces of its own, as recorders.py makes them:
# LTTng's daemons and library use fixed paths below /run and /dev/shm, and a TCP port. There they
# meet no other LTTng, have no network, and end with this script.
set -eu
[ $$ = 1 ] || { echo "lttng.sh: not in namespaces of its own" >&2; exit 2; }
export LTTNG_HOME="$1"
shift
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
{
	lttng-sessiond --no-kernel --group root --background
	lttng --no-sessiond create bench --output "$LTTNG_HOME/trace"
	# 8 MiB for each processor, since its default of 2 MiB loses events in these bursts.
	lttng --no-sessiond enable-channel --userspace --subbuf-size 1M --num-subbuf 8 all
	lttng --no-sessiond enable-event --userspace --channel all 'bench:*'
	lttng --no-sessiond start
} </dev/null >&2
"$@"
lttng --no-sessiond destroy >&2
