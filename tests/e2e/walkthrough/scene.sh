# tests/e2e/walkthrough/scene.sh - makes the services and files that the manual's commands name.
# It is read by the shell that then runs them.
# shellcheck shell=bash

# Starts a program, and returns once it serves.
serve() {
	rm -f ready && mkfifo ready
	"$@" 1000000 >ready &
	read -r <ready
}

mkdir -p build symbols var/lib/app var/lib/profiles var/tmp
export FLIGHTREC=dir=$PWD/var/lib/app/rec
ln -s var/lib/app/rec rec
printf '#!/bin/sh\nls\n' >start.sh && chmod +x start.sh

# An earlier build, which crashed.
FLIGHTREC=$FLIGHTREC,service=app serve ./older
kill -SEGV $!
wait $! || true
cp rec/dumps/crash-*.jfr crash.jfr
cp crash.jfr before.jfr
cp crash.jfr rec/dumps/crash-ID.jfr
ID=$(cd rec && echo 2*)

serve ./app
PID=$!
export ID PID
unset FLIGHTREC
recctl dump app -o app.jfr
for name in a after dump; do
	cp app.jfr $name.jfr
done
java -XX:StartFlightRecording=filename=jvm.jfr -XX:TieredStopAtLevel=1 -version
