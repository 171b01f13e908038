#!/bin/sh
# Serves ./files, also as a proxy, and one registry twice: to be filled, and with TLS and a login.
mkdir -p files/http:
ln -s /srv/files "files/http:/${front:?}:8080"
python3 -m http.server -d /srv/files 8080 >files.log 2>&1 &

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=registry \
    -addext "subjectAltName=IP:${back:?}" -keyout registry.key -out registry.crt
python3 -W ignore >logins <<'END'
import crypt
print("node:" + crypt.crypt("it's \"$(secret)\"", crypt.mksalt(crypt.METHOD_BLOWFISH, rounds=16)))
END
storage='version: 0.1, storage: {filesystem: {rootdirectory: /srv/images}}'
echo "{$storage, http: {addr: '127.0.0.1:5000'}}" >open.yml
echo "{$storage, auth: {htpasswd: {realm: lab, path: logins}},
    http: {addr: ':5001', tls: {certificate: registry.crt, key: registry.key}}}" >closed.yml
./docker-registry serve open.yml >open.log 2>&1 &
./docker-registry serve closed.yml >closed.log 2>&1 &
