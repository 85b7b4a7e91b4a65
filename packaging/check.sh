#!/usr/bin/env bash
# Checks what `make dist` left in dist/ for this machine's architecture, without installing it.
set -euo pipefail
cd "$(dirname "$0")/.."
arch=$(go env GOHOSTARCH) work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "check.sh: failed: $BASH_COMMAND" >&2' ERR

(cd dist && sha256sum --check --quiet SHA256SUMS)
mkdir "$work/archive"
tar --extract --file dist/markern-*-linux-"$arch".tar.gz --strip-components 1 --directory "$work/archive"
dpkg-deb --extract dist/markern_*_"$arch".deb "$work/deb"
grep -qx "## $(dpkg-deb --field dist/markern_*_"$arch".deb Version)" CHANGELOG.md

for prefix in "$work/archive" "$work/deb/usr"; do
	packaging/try.sh "$prefix/bin"
	[[ $("$prefix/bin/krrbatch" --version) == *OpenBLAS* ]]
	for program in ngramd krrbatch; do
		[[ $(LC_ALL=C readelf --dynamic "$prefix/bin/$program") == *"no dynamic section"* ]]
		ls "$prefix"/share/{man/man1/$program.1.gz,bash-completion/*/$program,zsh/*/_$program,fish/*/$program.fish} >/dev/null
		# The program itself says which modules it holds.
		for part in go openblas glibc gcc $(go version -m "$prefix/bin/$program" | awk '$1 == "dep" { print $2 }'); do
			[ -n "$(find "$prefix/share/doc/markern/licences/$part" -type f -size +0)" ]
		done
	done
done
