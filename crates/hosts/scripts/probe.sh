#!/bin/sh
# Prints facts about this machine, as lines of a key and a value. It changes nothing.
# Takes the path of the claim, and then paths to look for.
export LC_ALL=C

say() {
    printf '%s %s\n' "$1" "$2"
}

# shellcheck source=/dev/null
(. /etc/os-release && say system "${ID-} ${VERSION_ID-} ${ID_LIKE-}")
if [ -d /run/systemd/system ]; then say systemd yes; fi
if systemd-detect-virt --container --quiet; then say container yes; fi
say cpu "$(uname -m)"
say libc "$(getconf GNU_LIBC_VERSION)"
say hostname "$(uname -n)"
say machine-id "$(cat /etc/machine-id)"
say clock "$(date +%s)"
awk '/^MemTotal:/ { print "memory", $2 } /^SwapTotal:/ { print "swap", $2 }' /proc/meminfo
df -Pk /var/lib | awk 'NR == 2 { print "disk", $4 }'
awk '/\/32 host LOCAL/ { print "address", address } { address = $2 }' /proc/net/fib_trie
cat /proc/net/tcp /proc/net/tcp6 | awk '$4 == "0A" { sub(/.*:/, "", $2); print "tcp", $2 }'
cat /proc/net/udp /proc/net/udp6 | awk '$4 == "07" { sub(/.*:/, "", $2); print "udp", $2 }'
cat /proc/[0-9]*/comm | sort -u | sed 's/^/process /'

if [ -e "$1" ]; then say claim "$(tr -d '\n' <"$1")"; fi
shift
for path; do
    if [ -n "$(find -H "$path" -type f -size +0c -print -quit)" ]; then say file "$path"; fi
done
say end yes
