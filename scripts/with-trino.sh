#!/usr/bin/env bash
# Run a command beside a private Trino server, and stop the server afterwards.
#
# The server comes from conda-forge, is installed once under TRINO_PREFIX, and listens on loopback only.
# The command finds it in CDC_TEST_TRINO, as host:port. Its catalogs are `iceberg` and `hive`, on local files.
set -euo pipefail

version=434
prefix=${TRINO_PREFIX:-${XDG_CACHE_HOME:-$HOME/.cache}/cdc-assets/trino-$version}
home=$prefix/opt/trino-server

if [[ ! -e $prefix/.installed ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "Trino is installed with micromamba, which is not on the PATH. Install micromamba and try again." >&2
        exit 2
    fi
    echo "Installing Trino $version and Java 17 (1.4 GB) in $prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "trino-server=$version"
    touch "$prefix/.installed"
fi

work=$(mktemp -d)
server=
stop() {
    if [[ -n $server ]]; then
        kill -KILL "$server" 2>/dev/null || true # its data is about to be deleted, so it has nothing to save
        wait "$server" 2>/dev/null || true
    fi
    rm -rf "$work"
}
trap stop EXIT

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
mkdir -p "$work"/{etc/catalog,plugin,iceberg,hive}
ln -s "$home/plugin/iceberg" "$home/plugin/hive" "$work/plugin/" # loading all the plugins takes a minute

cat >"$work/etc/config.properties" <<END
coordinator=true
node-scheduler.include-coordinator=true
http-server.http.port=$port
http-server.log.enabled=false
discovery.uri=http://127.0.0.1:$port
web-ui.enabled=false
query.max-history=20
query.min-expire-age=30s
task.concurrency=1
query.max-hash-partition-count=1
query.min-hash-partition-count=1
optimizer.join-reordering-strategy=NONE
END
cat >"$work/etc/catalog/iceberg.properties" <<END
connector.name=iceberg
iceberg.catalog.type=TESTING_FILE_METASTORE
iceberg.extended-statistics.enabled=false
iceberg.table-statistics-enabled=false
hive.metastore.catalog.dir=file://$work/iceberg
END
cat >"$work/etc/catalog/hive.properties" <<END
connector.name=hive
hive.metastore=file
hive.metastore.catalog.dir=file://$work/hive
hive.security=allow-all
END

# The queries are tiny, so the quick compiler alone beats the optimising one.
(cd "$work" && exec "$prefix/bin/java" -Xmx2G -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256M \
    -Xms1G -XX:+ExitOnOutOfMemoryError -Djdk.attach.allowAttachSelf=true -Dfile.encoding=UTF-8 \
    -Dnode.environment=test -Dnode.bind-ip=127.0.0.1 -Dnode.internal-address=127.0.0.1 \
    -Dconfig=etc/config.properties -cp "$home/lib/*" io.trino.server.TrinoServer) >"$work/server.log" 2>&1 &
server=$!

waited=0
until grep -q "SERVER STARTED" "$work/server.log"; do
    if ! kill -0 "$server" 2>/dev/null || ((++waited > 900)); then
        tail -n 40 "$work/server.log" >&2
        echo "Trino did not start." >&2
        exit 1
    fi
    sleep 1
done

CDC_TEST_TRINO=127.0.0.1:$port "$@"
