#!/usr/bin/env bash
# licences.sh OPENBLAS DIR gathers the licences of all that the static programs hold into DIR/licences, and lists
# them in DIR/copyright. OPENBLAS is the folder that dist.sh fetched, and the environment is that of its build.
set -euo pipefail
shopt -s inherit_errexit
openblas=$1 licences=$2/licences

# take NAME VERSION DIR copies the licence files below DIR. It fails if there are none.
take() {
	local files
	mkdir -p "$licences/$1"
	files=$(cd "$3" && find . -name testdata -prune -o -type f ! -name '*.go' -regextype egrep \
		-iregex '.*/([^/]*licen[cs]e.*|copying[^/]*|copyright|notice[^/]*|patents|authors)' -print)
	[ -n "$files" ] || { echo "found no licence of $1 in $3" >&2; exit 1; }
	tar --create --directory "$3" --files-from - <<<"$files" | tar --extract --no-same-owner --directory "$licences/$1"
	echo "  $1 $2"
}

# take_installed NAME LIBRARY takes the licence of the Debian package that gives the compiler LIBRARY.
take_installed() {
	local package
	package=$(dpkg-query --search "$(realpath "$("$CC" -print-file-name="$2")")" | cut -d' ' -f1)
	take "$1" "$(dpkg-query --show --showformat '${Version} (${Package})' "${package%:}")" "/usr/share/doc/${package%%:*}"
}

modules=$(go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/ngramd ./cmd/krrbatch | sort -u)
exec >"$2/copyright"
cat <<END
Copyright $(date -d "@$SOURCE_DATE_EPOCH" +%Y) the markern authors.

markern is under the Apache License, Version 2.0. The text is in LICENSE, and
on Debian in /usr/share/common-licenses/Apache-2.0.

The programs are linked statically with the works below. The copyright notices
and licences of each are in the folder of its name, under licences/.

Go's runtime and library, and Go modules with the fonts that they embed:

END
mkdir -p "$licences/go"
cp "$(go env GOROOT)"/{LICENSE,PATENTS} "$licences/go"
echo "  go $(go env GOVERSION)"
while read -r module version dir; do
	take "$module" "$version" "$dir"
done <<<"$modules"

printf '\nIn krrbatch alone, from Debian packages:\n\n'
take openblas "$(dpkg-deb --field "$openblas/openblas.deb" Version) (libopenblas-pthread-dev)" "$openblas/usr/share/doc/libopenblas-pthread-dev"
take_installed glibc libc.a
take_installed gcc libgfortran.a
# Debian's notices only point to the commonest licences, and the archives leave Debian.
mkdir "$licences/common-licenses"
grep -rhoP '/usr/share/common-licenses/[\w.-]*\w' "$licences"/{openblas,glibc,gcc} | sort -u | xargs cp -t "$licences/common-licenses"
cat <<END

Of GCC, those are libgcc, libgfortran and, on amd64, libquadmath. The texts that
these three notices point to are in licences/common-licenses, and Debian has the
source of each package at that version. glibc and libquadmath are under the
LGPL: to link krrbatch with other versions, run make dist on markern's source.

This software is based in part on the work of the FreeType Team.
END
