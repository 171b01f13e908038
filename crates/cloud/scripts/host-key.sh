#!/bin/sh
# Replaces the host key that came in the user data. Each task may be run again.
set -eu
new=/etc/ssh/kubewright_host_key
key=/etc/ssh/ssh_host_ed25519_key

case $1 in
make)
    # Its status is no concern of ours: a cloud's own vendor data may fail on every server.
    cloud-init status --wait >/dev/null 2>&1 || true
    if [ ! -s "$new.pub" ]; then
        rm -f "$new"
        ssh-keygen -q -t ed25519 -N '' -C '' -f "$new" </dev/null
        sync "$new" "$new.pub"
    fi
    cat "$new.pub"
    ;;
use)
    for end in '' .pub; do
        cp -p "$new$end" "$key$end.next"
        sync "$key$end.next"
        mv "$key$end.next" "$key$end"
    done
    sync /etc/ssh
    systemctl try-reload-or-restart ssh.service 2>/dev/null || systemctl try-reload-or-restart sshd.service
    ;;
answer) ;;
esac
