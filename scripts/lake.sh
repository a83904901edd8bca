#!/usr/bin/env bash
# Installs and runs, on loopback, the servers with which to try a file space: Spark Connect with Iceberg, and
# SeaweedFS for S3 and a REST catalog. It prints what to put in weir.yaml, and Ctrl-C ends all that it started.
set -euo pipefail

usage() {
	cat <<END
usage: $0 [options]
  --cluster      run Spark as a standalone cluster with two workers
  --s3           also run SeaweedFS, for S3 and an Iceberg REST catalog
  --dir DIR      keep logs and S3's data there (default: a temporary folder, removed at the end)
  --port N       Spark Connect's port (default 15002; 0 takes any). The other servers take those after it
  --memory SIZE  Spark's memory (default 2g)
  --with G:A:V   add a library from Maven, such as a JDBC driver
  --small        start sooner and run slower, for a few rows
  --leash        also end when the standard input does
  --install      only install
  --where        only print the folder of the Python that has pyspark and pyiceberg, if it is installed
Needs Java 17 or 21, Maven and Python 3.10 or later; --s3 also weed or micromamba.
It installs into $cache, with your settings for pip and Maven.
END
}

spark_version=4.1.4
iceberg_version=1.12.0
pyiceberg_version=0.12.0
# Those that Spark and iceberg-aws-bundle are built with.
hadoop_version=3.4.2
aws_version=2.54.17

cache=${XDG_CACHE_HOME:-$HOME/.cache}/weir
venv=$cache/spark-$spark_version-$iceberg_version
PATH=$PATH:$cache/seaweedfs/bin
cluster='' s3='' dir='' port=15002 memory=2g small='' leash='' only_install='' libraries=()
while [ $# -gt 0 ]; do
	case $1 in
	--cluster) cluster=1 ;;
	--s3) s3=1 ;;
	--dir) dir=${2:?needs a folder} && shift ;;
	--port) port=${2:?needs a number} && shift ;;
	--memory) memory=${2:?needs a size} && shift ;;
	--with) libraries+=("${2:?needs GROUP:ARTIFACT:VERSION}") && shift ;;
	--small) small=1 ;;
	--leash) leash=1 ;;
	--install) only_install=1 ;;
	--where) [ -f "$venv/complete" ] && echo "$venv"; exit ;;
	-h | --help) usage && exit ;;
	*) usage >&2 && exit 2 ;;
	esac
	shift
done

fail() {
	echo "lake.sh: $*" >&2
	exit 1
}

# jar GROUP ARTIFACT VERSION puts a library among Spark's own, where the workers find it too.
jar() {
	local file=$2-$3.jar fetched=$venv/fetched.$$
	[ -f "$SPARK_HOME/jars/$file" ] && return
	command -v mvn >/dev/null || fail "Spark's libraries need Maven"
	echo "downloading $2 $3" >&2
	(cd "$venv" && mvn --quiet --batch-mode dependency:copy "-Dartifact=$1:$2:$3" "-DoutputDirectory=$fetched" >&2)
	mv "$fetched/$file" "$SPARK_HOME/jars"
	rmdir "$fetched"
}

install() {
	command -v java >/dev/null || [ -n "${JAVA_HOME:-}" ] || fail "Spark needs Java 17 or 21"
	if [ ! -f "$venv/installed" ]; then
		echo "installing pyspark $spark_version in $venv" >&2
		python3 -m venv "$venv"
		"$venv/bin/pip" install -q --disable-pip-version-check --no-compile "pyspark==$spark_version" "pyiceberg[pyarrow]==$pyiceberg_version" >&2
		touch "$venv/installed"
	fi
	SPARK_HOME=$(echo "$venv"/lib/python3*/site-packages/pyspark)
	jar org.apache.iceberg "iceberg-spark-runtime-${spark_version%.*}_2.13" "$iceberg_version"
	jar org.apache.iceberg iceberg-aws-bundle "$iceberg_version"
	# Without a catalog, Iceberg reaches S3 through Hadoop, which wants two more parts of Amazon's SDK.
	jar org.apache.hadoop hadoop-aws "$hadoop_version"
	jar software.amazon.awssdk apache-client "$aws_version"
	jar software.amazon.awssdk s3-transfer-manager "$aws_version"
	touch "$venv/complete"
	for library in ${libraries[@]+"${libraries[@]}"}; do
		IFS=: read -r group artifact version <<<"$library"
		jar "$group" "$artifact" "$version"
	done
	if [ -n "$s3" ] && ! command -v weed >/dev/null; then
		command -v micromamba >/dev/null || fail "--s3 needs SeaweedFS's weed on the PATH, or micromamba to install it"
		micromamba create -qy -p "$cache/seaweedfs" -c conda-forge seaweedfs >&2
	fi
}

# Each server is a child in a process group of its own, which holds what it starts in turn.
children=()
start() {
	local name=$1
	shift
	set -m
	"$@" >"$dir/$name.log" 2>&1 </dev/null &
	set +m
	children+=($!)
}

stop() {
	trap '' INT TERM HUP PIPE
	for child in ${children[@]+"${children[@]}"}; do
		# SeaweedFS takes its time to close, which matters only if its data is kept.
		kill "-${temporary:+KILL}${kept:+TERM}" -- "-$child" 2>/dev/null || true
	done
	wait 2>/dev/null
	[ -z "$temporary" ] || rm -rf "$dir"
}

# await NAME COMMAND... returns once the command succeeds for the server that was started last.
await() {
	local name=$1 deadline=$((SECONDS + 300))
	shift
	until "$@" 2>/dev/null; do
		if ! kill -0 "${children[${#children[@]} - 1]}" 2>/dev/null || [ $SECONDS -gt $deadline ]; then
			grep -v '^\s*at ' "$dir/$name.log" | tail -n 20 >&2
			fail "$name did not start"
		fi
		sleep 0.2
	done
}

listens() { (: <>"/dev/tcp/127.0.0.1/$1"); }

choose_ports() {
	local i
	for i in {0..13}; do
		ports[i]=$((port + i))
		while [ "$port" = 0 ] && ports[i]=$((20000 + RANDOM % 800 * 14 + i)) && listens "${ports[i]}" 2>/dev/null; do :; done
	done
	! listens "${ports[0]}" 2>/dev/null || fail "port ${ports[0]} is taken; choose another with --port"
}

start_spark() {
	export SPARK_HOME SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_DIRS=$dir/spark PYSPARK_PYTHON=$venv/bin/python AWS_EC2_METADATA_DISABLED=true
	[ -z "$small" ] || export JAVA_TOOL_OPTIONS="${JAVA_TOOL_OPTIONS:-} -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
	local master='local[*]' partitions settings=() setting worker
	partitions=$(getconf _NPROCESSORS_ONLN)
	if [ -n "$cluster" ]; then
		master=spark://127.0.0.1:${ports[1]}
		start master "$SPARK_HOME/bin/spark-class" -Dspark.master.rest.enabled=false org.apache.spark.deploy.master.Master \
			--host 127.0.0.1 --port "${ports[1]}" --webui-port "${ports[2]}"
		await master listens "${ports[1]}"
		for worker in 3 4; do
			start "worker$worker" "$SPARK_HOME/bin/spark-class" org.apache.spark.deploy.worker.Worker --host 127.0.0.1 --webui-port "${ports[worker]}" \
				--cores $(((partitions + 1) / 2)) --memory "$memory" --work-dir "$dir/worker$worker" "$master"
			await "worker$worker" grep -q 'Successfully registered' "$dir/worker$worker.log"
		done
	fi
	for setting in connect.grpc.binding.address=127.0.0.1 "connect.grpc.binding.port=${ports[0]}" driver.host=127.0.0.1 ui.enabled=false log.level=WARN \
		"driver.memory=$memory" "executor.memory=$memory" "sql.shuffle.partitions=$partitions" sql.catalogImplementation=in-memory \
		sql.extensions=org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions ${small:+sql.codegen.wholeStage=false sql.codegen.factoryMode=NO_CODEGEN}; do
		settings+=(--conf "spark.$setting")
	done
	start spark "$SPARK_HOME/bin/spark-submit" --class org.apache.spark.sql.connect.service.SparkConnectServer --name weir --master "$master" "${settings[@]}"
	await spark listens "${ports[0]}"
}

has_bucket() { weed shell -master="127.0.0.1:${ports[7]}.${ports[8]}" <<<"$1" 2>&1 | grep -E "$2" >/dev/null; }

start_seaweed() {
	local part i=5 arguments=()
	mkdir -p s3
	[ -f secret ] || (umask 077 && od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >secret)
	(umask 077 && printf '{"identities": [{"name": "weir", "credentials": [{"accessKey": "weir", "secretKey": "%s"}], "actions": ["Admin", "Read", "Write", "List"]}]}' "$(<secret)" >s3.json)
	for part in s3 master volume filer; do
		arguments+=("-$part.port=${ports[i]}" "-$part.port.grpc=${ports[i + 1]}")
		i=$((i + 2))
	done
	start seaweed weed server -dir=s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=1024 \
		-volume.max=64 -volume.minFreeSpace=0 -s3 -s3.config=s3.json -s3.port.iceberg="${ports[13]}" -s3.localSocket=s3.sock -filer.localSocket=filer.sock "${arguments[@]}"
	await seaweed listens "${ports[13]}"
	await seaweed has_bucket 's3.bucket.create -name lake' 'created|already'
	await seaweed has_bucket 's3tables.bucket -create -name warehouse -account admin' 'ARN|already'
}

print_project() {
	echo "connections:"
	echo "  SPARK: {type: spark, url: \"sc://127.0.0.1:${ports[0]}\"}"
	echo "  FILES: {type: files, url: lake}"
	if [ -n "$s3" ]; then
		local keys
		keys="endpoint: \"http://127.0.0.1:${ports[5]}\", region: us-east-1, user: weir, password: \"$(<secret)\""
		echo "  S3: {type: files, url: \"s3://lake\", $keys}"
		echo "  # This catalog takes only spaces and tables whose names are in lower case."
		echo "  CATALOG: {type: files, url: \"s3://warehouse\", catalog: \"http://127.0.0.1:${ports[13]}\", $keys}"
	fi
	echo "spaces:"
	echo "  lake: {storage: files, connection: FILES, runtime: SPARK, auto_merge: true}"
}

install
[ -z "$only_install" ] || exit 0
kept=${dir:+1} temporary=''
[ -n "$kept" ] || { temporary=1 && dir=$(mktemp -d "${TMPDIR:-/tmp}/weir-lake-XXXXXX"); }
trap stop EXIT
trap exit INT TERM HUP PIPE
mkdir -p "$dir"
cd "$dir"
dir=$PWD
choose_ports
[ -z "$s3" ] || start_seaweed
start_spark
print_project
echo "Running, with logs in $dir. Put the lines above in weir.yaml; Ctrl-C ends the servers." >&2
if [ -n "$leash" ]; then
	while read -r _; do :; done
else
	wait
fi
