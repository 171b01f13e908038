#!/bin/sh
# Gathers Debian's part of the pod images, one folder of /mnt for each layer.
# Prints the version of etcd.
set -eu

# copy_libraries LAYER FILE: the loader and the libraries that FILE needs. A static one has none.
copy_libraries() {
    for library in $(ldd "$2" 2>/dev/null | grep -o '/[^ ]*'); do
        install -D "$library" "/mnt/$1$library"
    done
}

copy_program() {
    program=$(command -v "$2")
    install -D "$program" "/mnt/$1/usr/local/bin/$2"
    copy_libraries "$1" "$program"
}

for layer in glibc nft etcd pause busybox; do
    mkdir -p /mnt/$layer/etc
    mkdir -m 1777 /mnt/$layer/tmp
    printf '%s\n' root:x:0:0:root:/root:/bin/sh nobody:x:65534:65534:nobody:/:/bin/false \
        >/mnt/$layer/etc/passwd
    printf '%s\n' root:x:0: nogroup:x:65534: >/mnt/$layer/etc/group
done

# What a Go program that was linked with cgo may load.
for name in libresolv.so.2 libpthread.so.0 libdl.so.2; do
    install -D -t /mnt/glibc/lib/x86_64-linux-gnu /lib/x86_64-linux-gnu/$name
    copy_libraries glibc /lib/x86_64-linux-gnu/$name
done

copy_program nft nft
# Without these names nft lists protocols by number. A kube-proxy that restarts then takes the
# entries of all Services for a stranger's, and deletes them.
printf '%s\n' 'tcp 6' 'udp 17' 'sctp 132' >/mnt/nft/etc/protocols
copy_program pause catatonit

copy_program etcd etcd
copy_program etcd etcdctl
if command -v etcdutl >/dev/null; then copy_program etcd etcdutl; fi

install -D "$(command -v busybox)" /mnt/busybox/bin/busybox
mkdir -m 700 /mnt/busybox/root
for applet in $(busybox --list); do
    [ "$applet" = busybox ] || ln -s busybox "/mnt/busybox/bin/$applet"
done

etcd --version | sed -n 's/^etcd Version: //p'
