#!/usr/bin/env bash
# Builds a static archive and a .deb for each architecture that is named, and their checksums, into dist/.
# It serves `make dist`, on Debian. docs/install.md describes the result.
set -euo pipefail
cd "$(dirname "$0")/.."
export LC_ALL=C TZ=UTC
umask 022

# Both come from the commit, so that two builds of it give the same bytes.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
MAINTAINER=${MAINTAINER:-$(git log -1 --format='%cn <%ce>')}
export SOURCE_DATE_EPOCH

programs=(ngramd krrbatch)
build=(go build -trimpath -buildvcs=false) # nothing of the checkout goes into the programs
declare -A triplets=([amd64]=x86_64-linux-gnu [arm64]=aarch64-linux-gnu)
declare -A fortran=([amd64]='-lgfortran -lquadmath' [arm64]=-lgfortran)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# need_compiler ARCH installs $CC, with the C library and the Fortran one that OpenBLAS's LAPACK calls.
need_compiler() {
	local compiler=gcc cross=
	[ "$1" = "$(go env GOHOSTARCH)" ] || compiler=gcc-${triplets[$1]//_/-} cross=-$1-cross
	packaging/apt-install.sh "$compiler" "libc6-dev$cross"
	packaging/apt-install.sh "libgfortran-$("$CC" -dumpversion)-dev$cross"
}

# fetch_openblas ARCH DIR leaves Debian's static OpenBLAS for ARCH in DIR, as openblas.deb and unpacked. Package
# lists of its own spare the system a second architecture.
fetch_openblas() (
	mkdir -p "$2/lists/partial"
	cd "$2"
	apt=(apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o APT::Sandbox::User=root
		-o "Dir::State::Lists=$2/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$2")
	"${apt[@]}" update
	"${apt[@]}" download libopenblas-pthread-dev
	mv libopenblas*.deb openblas.deb
	dpkg-deb --extract openblas.deb .
)

# stage ARCH DIR fills DIR as an installation prefix.
stage() {
	local openblas=$work/openblas-$1 share=$2/share program
	local -x GOOS=linux GOARCH=$1 CC=${triplets[$1]}-gcc CGO_ENABLED=1
	need_compiler "$1"
	fetch_openblas "$1" "$openblas"
	CGO_ENABLED=0 "${build[@]}" -ldflags '-s -buildid=' -o "$2/bin/" ./cmd/ngramd
	# Without osusergo, a static glibc would load shared libraries to look up a user's name.
	"${build[@]}" -tags osusergo -o "$2/bin/" \
		-ldflags "-s -buildid= -extldflags '-static ${fortran[$1]} -lm -L$openblas/usr/lib/${triplets[$1]}/openblas-pthread'" ./cmd/krrbatch

	mkdir -p "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,doc/markern}
	for program in "${programs[@]}"; do
		"$work/host/$program" manual man | gzip -9n >"$share/man/man1/$program.1.gz"
		"$work/host/$program" completion bash >"$share/bash-completion/completions/$program"
		"$work/host/$program" completion zsh >"$share/zsh/site-functions/_$program"
		"$work/host/$program" completion fish >"$share/fish/vendor_completions.d/$program.fish"
	done
	cp -r README.md CHANGELOG.md LICENSE docs "$share/doc/markern"
	packaging/licences.sh "$openblas" "$share/doc/markern"
	chmod -R u+w,go=rX "$2"
}

# archive DIR OUTPUT packs DIR.
archive() {
	tar --create --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" \
		--directory "$(dirname "$1")" "$(basename "$1")" | gzip -n >"$2"
}

# deb ARCH DIR OUTPUT makes DIR the /usr of a package.
deb() {
	local root=$work/deb-$1
	mkdir -p "$root/DEBIAN"
	mv "$2" "$root/usr"
	mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
	install -D -m 644 packaging/lintian-overrides "$root/usr/share/lintian/overrides/markern"
	gzip -9n >"$root/usr/share/doc/markern/changelog.gz" <<-END
		markern ($version) unstable; urgency=medium

		  * See CHANGELOG.md.

		 -- $MAINTAINER  $(date -R -d "@$SOURCE_DATE_EPOCH")
	END
	cat - packaging/control >"$root/DEBIAN/control" <<-END
		Package: markern
		Version: $version
		Architecture: $1
		Maintainer: $MAINTAINER
		Installed-Size: $(find "$root/usr" -type f -exec cat {} + | wc -c | numfmt --to-unit=1024)
	END
	(cd "$root" && find usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
	find "$root" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$3" >/dev/null
}

for arch; do
	[ -v "triplets[$arch]" ] || { echo "cannot build for $arch; choose among ${!triplets[*]}" >&2; exit 2; }
done
# The programs write their own version, man pages and completion, so one pair has to run here.
CGO_ENABLED=0 "${build[@]}" -o "$work/host/" ./cmd/ngramd ./cmd/krrbatch
IFS=' ,' read -r _ version _ <<<"$("$work/host/ngramd" --version)"

mkdir "$work/dist"
for arch; do
	name=markern-$version-linux-$arch
	echo "building $name"
	stage "$arch" "$work/$name"
	archive "$work/$name" "$work/dist/$name.tar.gz"
	deb "$arch" "$work/$name" "$work/dist/markern_${version}_$arch.deb"
done
(cd "$work/dist" && sha256sum markern* >SHA256SUMS)
rm -rf dist
mv "$work/dist" dist
ls -sh dist/*
