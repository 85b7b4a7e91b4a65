#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing, for the Makefile, dist.sh and .ci/run.
set -euo pipefail

missing=()
for package; do
	[[ $(dpkg-query --show --showformat '${db:Status-Abbrev}' "$package" 2>/dev/null) == ?i* ]] || missing+=("$package")
done
[ ${#missing[@]} != 0 ] || exit 0

echo "installing ${missing[*]}"
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
[ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
"${apt[@]}" update
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
